//! The wrapper's contract. A recording nvcc calls back a recording host compiler, as the real ones do.

use std::process::Command;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::support::toolkit::{RECORD, write_toolkit};
use crate::support::{Place, Run, WRAPPER};

const CXX_PROGRAM: &str = "#include <iostream>\nint main() { std::cout << 1; }";

struct Recorder(Place);

impl Recorder {
    fn new(cuda: u32, flags: &str) -> Self {
        let place = Place::new();
        write_toolkit(&place, cuda, "include", "lib64");
        place.make(&format!("el7 --cuda kit {flags}")).ok();
        place.write_script("recorder", RECORD);
        place.shell("for driver in toolchain/payload/gcc/bin/*-g{cc,++}; do cp recorder $driver; done").ok();
        Self(place)
    }

    fn wrapper(&self, line: &str) -> Command {
        self.0.shell("rm -f nvcc preprocessed compiled host runs").ok();
        let mut command = self.0.command(&format!("{WRAPPER} {line}"));
        command.env("RECORD_TO", "host");
        command
    }

    fn words(&self, log: &str) -> Vec<String> {
        self.0.read(log).split_terminator('\0').map(String::from).collect()
    }

    /// What the host compiler got after the last of the toolchain's own flags.
    fn host_words(&self, log: &str) -> Vec<String> {
        let words = self.words(log);
        words[1 + words.iter().position(|word| word == "-fno-canonical-system-headers").unwrap()..].to_vec()
    }

    fn nvcc(&self) -> String {
        let words = self.words("nvcc");
        assert_eq!(words[..3], ["-x", "cu", "-ccbin"]);
        words[4..].join(" ").replace("-gencode=arch=", "")
    }
}

#[test]
fn command_lines_of_each_era_become_what_nvcc_and_the_host_compiler_need() {
    let recorder = Recorder::new(12040, "--gpu-arch 7.0,compute_70");
    let default = "compute_70,code=sm_70 compute_70,code=compute_70";
    for (line, nvcc, preprocessor, host) in [
        // TensorFlow 1.x names no architecture, and repeats its options.
        (
            "-U_FORTIFY_SOURCE -O2 -std=c++0x -march=native -x cuda -DGOOGLE_CUDA=1 -nvcc_options=relaxed-constexpr \
             -nvcc_options=ftz=true -nvcc_options ftz=true -iquote . -fno-exceptions -msse3 -g0 -O3 -c k.cu.cc -o k.o",
            &*format!("--expt-relaxed-constexpr --ftz=true {default} -std=c++11 -O3 k.cu.cc -objtemp -c -o k.o"),
            "-U_FORTIFY_SOURCE -DGOOGLE_CUDA=1 -iquote . -I .",
            "-g0 -std=c++0x -O3",
        ),
        // 2.3 to 2.12.
        (
            "-MD -MF k.d -std=c++11 -std=c++14 -xcuda -Xcuda-fatbinary=--compress-all --no-cuda-include-ptx=all \
             --cuda-gpu-arch=sm_60 --cuda-include-ptx=sm_80 --cuda-gpu-arch=sm_80 --cuda-gpu-arch=sm_60 -isystem a \
             -DL=1,2 -Ib -fstack-protector -fvisibility=hidden -Werror=unused-result -mavx -c k.cu.cc -o k.o",
            "--fatbin-options=--compress-all compute_80,code=sm_80 compute_60,code=sm_60 compute_80,code=compute_80 \
             -std=c++14 k.cu.cc -MD -MF k.d -objtemp -c -o k.o",
            "-isystem a -DL=1,2 -Ib -I .",
            "-fstack-protector -fvisibility=hidden -std=c++14",
        ),
        // A debug build of a recent release.
        (
            "-x c++ -O2 -Og -g -gsplit-dwarf -mcmodel=medium -x cuda -Xcuda-ptxas -v -fcuda-rdc -c k.cu.cc -o k.o",
            &format!("--ptxas-options=-v --relocatable-device-code=true {default} k.cu.cc -objtemp -c -o k.o"),
            "-I .",
            "-g -gsplit-dwarf -mcmodel=medium -Og",
        ),
    ] {
        recorder.0.write("flags", line.replace(' ', "\r\n"));
        recorder.0.write("outer", "@flags");
        for given in [line, "@flags", "@outer"] {
            assert_eq!(recorder.wrapper(given).ok().err, "");
            let dwarf = if line.contains("-gsplit-dwarf") { "-gdwarf-4 " } else { "" };
            let host = format!("NVCC {host} -fPIC -fno-working-directory");
            assert_eq!(recorder.nvcc(), nvcc);
            assert_eq!(recorder.host_words("compiled").join(" "), format!("{dwarf}{host}"));
            assert_eq!(
                recorder.host_words("preprocessed").join(" "),
                format!("{dwarf}-D_FORCE_INLINES {preprocessor} -E -D__CUDACC__ {host}")
            );
            assert_eq!(recorder.0.read("runs"), "\n");
        }
    }
    recorder.wrapper("-c k.cc").args(["-x cuda"]).env("status", "7").exits(7);
    recorder.wrapper("-x cuda --cuda_log -mavx2 -c k.cc").ok().says(&["bin/nvcc -x cu", "dropped: -mavx2"]);
    for line in ["-DGOOGLE_CUDA=1 -I cuda -c a.cc", "-x cuda -x c++ -c a.cc -o cuda", "@missing"] {
        let ran = recorder.wrapper(line).ok();
        assert_eq!((recorder.host_words("host").join(" "), ran.out + &ran.err), (line.to_owned(), String::new()));
        assert!(!recorder.0.path("nvcc").exists());
    }
    for (line, nvcc, host) in [
        (
            "-L lib -l m --offload-arch=sm_60,sm_80 -c",
            "compute_60,code=sm_60 compute_80,code=sm_80 k.cc -objtemp -c",
            "-L lib -l m",
        ),
        ("-M -MF k.d -std=gnu++23", &*format!("{default} -std=c++20 k.cc -M -o k.d"), "-std=gnu++20"),
        ("-MM -E -std=c++98", &*format!("{default} -std=c++03 k.cc -MM"), "-std=c++98"),
    ] {
        recorder.wrapper(&format!("-x cuda {line} k.cc")).ok();
        assert_eq!(recorder.nvcc(), nvcc);
        assert_eq!(recorder.host_words("compiled").join(" "), format!("NVCC {host} -fPIC -fno-working-directory"));
    }
    for (line, cause) in
        [("-o a$(id).o", "shell"), ("-nvcc_options=a;id", "shell"), ("-o", "needs a value"), ("@loop", "nested")]
    {
        recorder.0.write("loop", "@loop");
        recorder.wrapper(&format!("-x cuda -c k.cc {line}")).exits(1).says(&[cause]);
    }
}

#[test]
fn any_argument_arrives_unchanged_and_is_never_run() {
    let recorder = Recorder::new(12040, "");
    let piece = r#"[ \t\n"'`$\\,~*;&|<>(){}#!%@=é-]|[a-z]|\$\(touch ran\)|`touch ran`|;touch ran;|\$HOME"#;
    let arguments =
        proptest::collection::vec(proptest::string::string_regex(&format!("({piece}){{0,12}}")).unwrap(), 3);
    let mut runner = TestRunner::deterministic();
    for _ in 0..60 {
        let texts = arguments.new_tree(&mut runner).unwrap().current();
        let flags =
            [format!("-DA={}", texts[0]), "-iquote".into(), texts[1].clone(), format!("-frandom-seed={}", texts[2])];
        let quoted = |word: &String| format!("\"{}\"\n", word.replace('\\', "\\\\").replace('"', "\\\""));
        recorder.0.write("flags", flags.iter().map(quoted).collect::<String>());
        for given in [&flags[..], &["@flags".into()]] {
            recorder.wrapper("-x cuda -c k.cc").args(given).ok();
            let received = recorder.host_words("preprocessed");
            assert!(received[1..4] == flags[..3] && received.contains(&flags[3]), "{flags:?} became {received:?}");
        }
        recorder.wrapper("-c a.cc").args(&flags).ok();
        assert_eq!(recorder.host_words("host")[2..], flags);
    }
    assert!(!recorder.0.path("ran").exists());
}

#[test]
fn no_inherited_variable_is_run_or_reaches_a_compiler() {
    let recorder = Recorder::new(12040, "");
    let scripts = recorder.0.shell("cat toolchain/bin/{forge.sh,crosstool*,host_compiler*}").ok().out;
    let assigned = scripts.split_whitespace().filter_map(|word| Some(word.split_once('=')?.0));
    let lists = ["HOST", "PREPROCESSOR", "FORCED_HEADERS"]
        .map(|list| ["", "_1", "_9", "_COUNT"].map(|end| format!("FORGE_{list}{end}")));
    let names = assigned.filter(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_'));
    let hostile: Vec<_> = names.map(String::from).chain(lists.concat()).map(|name| (name, "$(touch ran)")).collect();
    assert!(hostile.len() > 40);
    for (line, log) in [("-c a.cc", "host"), ("-x cuda -DA -g -c k.cc", "preprocessed")] {
        recorder.wrapper(line).ok();
        let clean = recorder.words(log);
        recorder.wrapper(line).envs(hostile.clone()).ok();
        assert_eq!(recorder.words(log), clean);
    }
    assert!(!recorder.0.path("ran").exists());
}

#[test]
fn a_response_file_is_split_as_gcc_splits_it() {
    let (real, recorder) = (Place::with_toolchain("el7"), Recorder::new(12040, ""));
    let piece = r#"[a*]| -DB=|\\[ "'\\a]|"[a '\t]{0,3}"|'[a "]{0,3}'|"\\""|\r\n-DC=|\t\t-DD="#;
    let files = proptest::string::string_regex(&format!("-DA=({piece}){{0,14}}")).unwrap();
    let mut runner = TestRunner::deterministic();
    real.write_script("record", RECORD);
    for _ in 0..40 {
        let file = files.new_tree(&mut runner).unwrap().current();
        real.write("flags", &file);
        real.command("toolchain/bin/cc -wrapper ./record -E -xc /dev/null @flags").env("RECORD_TO", "log").ok();
        let log = real.read("log");
        let words: Vec<_> = log.split('\0').collect();
        let by_gcc: Vec<_> =
            words.windows(2).filter(|pair| pair[0] == "-D").map(|pair| format!("-D{}", pair[1])).collect();
        recorder.0.write("flags", &file);
        recorder.wrapper("-x cuda -c k.cc @flags").ok();
        let by_wrapper = recorder.host_words("preprocessed");
        assert_eq!(by_wrapper[1..].split(|word| word == "-I").next().unwrap(), by_gcc, "{file:?}");
    }
}

#[test]
fn cxx_links_whatever_else_the_command_names_and_c_stays_c() {
    let place = Place::with_toolchain("el7");
    place.write("pre.h", "");
    place.write("a.cc", CXX_PROGRAM);
    place.write("c.c", "int class;");
    place.command(&format!("{WRAPPER} -fPIC -c a.cc c.c")).ok();
    place.write("link.rsp", "a.o\n-o\np");
    place.write("compile.rsp", "-c c.c");
    for line in ["-include pre.h a.cc -o p", "-includepre.h -shared -Wl,-z,defs a.o -o p", "@link.rsp", "a.o c.c -o p"]
    {
        place.command(&format!("{WRAPPER} {line}")).ok();
        place.forge("audit --target el7 p").ok().never_says("warning");
    }
    for line in ["@compile.rsp", "pre.h", "-E c.c", "-r c.c a.o -o p"] {
        assert_eq!(place.command(&format!("{WRAPPER} {line}")).ok().err, "");
    }
    place.command("toolchain/bin/nm -u p").ok().says(&["_ZSt4cout"]);
}

/// The flags are those of snappy under `cmake()` and PCRE under `configure_make()`, in rules_foreign_cc 0.10.1.
#[test]
fn cmakes_and_libtools_command_lines_under_rules_foreign_cc_give_cxx_that_loads() {
    let place = Place::with_toolchain("el7");
    place.write("a.cc", CXX_PROGRAM);
    let guard = "Bazel-did-not-select-a-sysroot-forge-toolchain";
    let flags = format!(
        "-Wall -fno-omit-frame-pointer -fstack-protector-strong -Wno-builtin-macro-redefined -D__DATE__=redacted \
         -D__TIME__=redacted -D__TIMESTAMP__=redacted --include={guard}.h"
    );
    let link_flags = format!("-Wl,-S -Wl,--build-id -lstdc++ -lm -Wl,-z,relro,-z,now,-z,noexecstack -l{guard}");
    let payload = "toolchain/payload";
    let (crt, gcc) =
        (format!("{payload}/sysroot/usr/lib64"), format!("{payload}/gcc/lib/gcc/x86_64-conda-linux-gnu/12.3.0"));
    let cmake = [
        format!("-DHAVE_CONFIG_H -I. {flags} -O3 -DNDEBUG -fPIC -MD -MT a.o -MF a.o.d -o a.o -c a.cc"),
        format!("-fPIC {flags} -O3 -DNDEBUG -shared {link_flags} -shared -Wl,-soname,liba.so.1 -o liba.so.1 a.o"),
        format!("{flags} {link_flags} -rdynamic a.o -o p"),
    ];
    let libtool = [
        format!(
            "-DHAVE_CONFIG_H -I. -fvisibility=hidden -fvisibility-inlines-hidden {flags} -c a.cc -fPIC -DPIC -o a.o"
        ),
        format!(
            "-fPIC -DPIC -shared -nostdlib {crt}/crti.o {gcc}/crtbeginS.o a.o -l{guard} -L{payload}/runtime/lib \
             -L{payload}/sysroot/lib64 -L{crt} -L{gcc} -lstdc++ -lm -lc -lgcc_s {gcc}/crtendS.o {crt}/crtn.o -o liba.so.1"
        ),
        format!(
            "{flags} -Wl,-S -Wl,--build-id -Wl,-z -Wl,relro -Wl,-z -Wl,now -Wl,-z -Wl,noexecstack -o p a.o -lstdc++ -lm \
             -l{guard}"
        ),
    ];
    for lines in [cmake, libtool] {
        for line in lines {
            place.command(&format!("{WRAPPER} {line}")).ok();
        }
        place.forge("audit --target el7 p liba.so.1").ok().never_says("warning");
        place.command("toolchain/bin/nm -Du liba.so.1").ok().never_says("_ZSt4cout");
        assert_eq!(place.command("./p").env("LD_BIND_NOW", "1").env("LD_PRELOAD", "./liba.so.1").ok().out, "1");
    }
}

#[test]
fn an_old_nvcc_gets_a_separate_dependency_run_and_a_new_tensorflow_its_flags() {
    let old = Recorder::new(10010, "");
    assert!(old.0.read("toolchain/README.md").contains("GCC 8"));
    old.wrapper("-x cuda -MD -MF k.d -c k.cc -o k.o").ok();
    assert!(old.0.read("runs") == "\n\n" && !old.nvcc().contains("-MD"));

    let new = Recorder::new(12030, "--tensorflow 2.16");
    new.wrapper("-x cuda -c k.cc").ok();
    assert!(new.nvcc().starts_with("--expt-extended-lambda --expt-relaxed-constexpr "));
}

#[test]
fn each_layout_of_toolkit_is_used_without_the_hosts_other_headers() {
    for (include, libraries) in [
        ("include", "lib/x86_64-linux-gnu"),
        ("include/cuda", "lib64"),
        ("targets/x86_64-linux/include", "targets/x86_64-linux/lib"),
    ] {
        let place = Place::new();
        write_toolkit(&place, 12040, include, libraries);
        place.write(&format!("kit/{include}/crt/host_config.h"), "#if __GNUC__ > 11\n");
        place.make("el7 --cuda kit --gcc 12").refuses(&["accepts GCC up to 11"]);
        place.write(&format!("kit/{include}/crt/host_config.h"), "#if __GNUC__ > 13\n");
        std::fs::copy(crate::support::FORGE, place.path(&format!("kit/{libraries}/libcublas.so.12"))).unwrap();
        place.make("el7 --cuda kit --tensorflow 2.18").refuses(&["libcublas.so.12 (glibc 2."]);
        place.make("el7 --cuda kit").ok().says(&["CUDA 12.4", "warning", "libcublas.so.12 (glibc 2."]);
        place.command("toolchain/bin/cc -E -include cuda_runtime_api.h -xc /dev/null").ok();
        place.command("toolchain/bin/cc -E -include hosts_own.h -xc /dev/null").fails();
    }
}

#[test]
fn sync_points_the_lock_at_another_toolkit_and_pack_refuses_it() {
    let place = Place::new();
    write_toolkit(&place, 12020, "include", "lib64");
    place.make("el7 --cuda kit --tensorflow 2.15").ok();
    let lock = place.read("toolchain/forge.lock");
    place.forge("pack toolchain --out el7.tar.zst").refuses(&["cannot carry"]);
    place.command("mv kit").arg("it's $moved").ok();
    place.forge("sync toolchain").refuses(&["needs CUDA 12.2", "--cuda PATH"]);
    place.forge("sync toolchain --cuda").arg("it's $moved").ok();
    assert_eq!(place.path("toolchain/local/cuda/bin/nvcc").read_link().unwrap(), place.path("it's $moved/bin/nvcc"));
    assert_eq!(place.read("toolchain/forge.lock"), lock);
    write_toolkit(&place, 11080, "include", "lib64");
    place.forge("sync toolchain --cuda kit").refuses(&["holds CUDA 11.8"]);
}

#[test]
fn reading_takes_linear_time() {
    let recorder = Recorder::new(12040, "");
    let place = &recorder.0;
    let seconds = |count: usize, arguments: &str| {
        let folders: Vec<_> = (0..count).map(|number| format!("-Iexternal/project_{number}")).collect();
        place.write("folders", folders.join("\n"));
        let objects = (0..count * 4).map(|number| format!("\"bazel-out/k8-opt/bin/some/package/_objs/{number}.o\" "));
        place.write("objects", objects.collect::<String>());
        let script = format!("TIMEFORMAT='%U %S'; time {WRAPPER} {arguments} 2>/dev/null");
        let times = place.shell(&script).env("RECORD_TO", "host").ok().err;
        times.split_whitespace().map(|time| time.parse::<f64>().unwrap()).sum::<f64>()
    };
    for arguments in ["$(<folders) -I/usr/include", "@objects"] {
        // Eight times the words would take 64 times as long in quadratic time.
        let (few, many) = (seconds(1000, arguments), seconds(8000, arguments));
        assert!(many < few * 24.0, "{arguments}: {few} s, then {many} s");
    }
    place.write("objects", "bazel-out/k8-opt/bin/some/package/_objs/name.o\n".repeat(30_000));
    recorder.wrapper("-L/usr/lib @objects").exits(1).says(&["too long", "Remove -L /usr/lib"]);
}
