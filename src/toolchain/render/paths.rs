//! The folders of a payload and of a prefix. Templates name none themselves.

use serde::Serialize;

use crate::base::version::Version;
use crate::toolchain::spec::Spec;

/// From the payload's root.
#[derive(Serialize)]
pub struct PayloadPaths {
    pub sysroot: &'static str,
    pub pkg_config_dirs: Vec<String>,
    runtime_include: &'static str,
    runtime_lib: &'static str,
    pub runtime_shared: &'static str,
    pub runtime_preload: &'static str,
    stand_ins: &'static str,
    binutils: String,
    binutils_plugins: String,
    gcc_bin: &'static str,
    gcc_lib: String,
    gcc_libexec: String,
    gcc_python: &'static str,
    cxx_headers: String,
    clang_bin: &'static str,
    clang_lib: &'static str,
    clang_resources: String,
}

impl PayloadPaths {
    pub fn new(spec: &Spec) -> Self {
        let Spec { target, compiler, .. } = spec;
        let (triple, gcc) = (target.triple(), compiler.gcc);
        let in_usr = target.library_dirs.iter().map(|dir| &**dir).filter(|dir| dir.starts_with("usr/"));
        Self {
            sysroot: "sysroot",
            pkg_config_dirs: in_usr.chain(["usr/share"]).map(|dir| format!("sysroot/{dir}/pkgconfig")).collect(),
            runtime_include: "runtime/include",
            runtime_lib: "runtime/lib",
            runtime_shared: "runtime/shared",
            runtime_preload: "runtime/preload",
            stand_ins: "stand-ins",
            binutils: format!("gcc/{triple}/bin"),
            binutils_plugins: format!("gcc/{triple}/lib/bfd-plugins"),
            gcc_bin: "gcc/bin",
            gcc_lib: format!("gcc/lib/gcc/{triple}/{gcc}"),
            gcc_libexec: format!("gcc/libexec/gcc/{triple}/{gcc}"),
            gcc_python: "gcc/python",
            cxx_headers: format!("gcc/{}", compiler.cxx_headers),
            clang_bin: "clang/bin",
            clang_lib: "clang/lib",
            clang_resources: format!("clang/lib/clang/{}", compiler.clang.map_or(0, Version::major)),
        }
    }
}

/// The folders of one `--prefix`, from the toolchain's. The first is a link to it.
#[derive(Serialize)]
pub struct PrefixPaths {
    pub folder: String,
    pub library_dirs: Vec<String>,
    pub pkg_config_dirs: Vec<String>,
}

impl PrefixPaths {
    pub fn all(spec: &Spec) -> Vec<Self> {
        let one = |index| {
            let folder = format!("local/prefix/{index}");
            // Meson installs into the last of these on Debian.
            let library_dirs =
                ["lib", "lib64", &format!("lib/{}-linux-gnu", spec.target.arch)].map(|dir| format!("{folder}/{dir}"));
            let share = format!("{folder}/share");
            let pkg_config_dirs = library_dirs.iter().chain([&share]).map(|dir| format!("{dir}/pkgconfig")).collect();
            Self { folder, library_dirs: library_dirs.into(), pkg_config_dirs }
        };
        (0..spec.choices.prefixes.len()).map(one).collect()
    }
}

/// The folders of the prefixes' libraries and of CUDA's, from the toolchain's.
pub fn shipped_library_dirs(spec: &Spec) -> Vec<String> {
    let cuda = spec.cuda.iter().map(|_| format!("{}/lib64", spec.cuda_dir()));
    PrefixPaths::all(spec).into_iter().flat_map(|prefix| prefix.library_dirs).chain(cuda).collect()
}
