fn main() -> std::process::ExitCode {
    sysroot_forge::main()
}
