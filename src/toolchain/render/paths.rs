//! The folders of a payload and of a prefix. Templates take every folder's name from here.

use serde::Serialize;

use crate::base::version::Version;
use crate::toolchain::spec::Spec;

/// The payload's folders, from the payload's root. The recipe puts the files there.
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
        let triple = target.triple();
        let gcc = compiler.gcc;
        let mut pkg_config_dirs = Vec::new();
        for dir in target.library_dirs.iter().filter(|dir| dir.starts_with("usr/")) {
            pkg_config_dirs.push(format!("sysroot/{dir}/pkgconfig"));
        }
        pkg_config_dirs.push("sysroot/usr/share/pkgconfig".into());
        Self {
            sysroot: "sysroot",
            pkg_config_dirs,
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

/// The folders of one `--prefix`, from the toolchain's folder.
#[derive(Serialize)]
pub struct PrefixPaths {
    /// The link that leads to the prefix on this machine.
    pub folder: String,
    pub library_dirs: Vec<String>,
    pub pkg_config_dirs: Vec<String>,
}

impl PrefixPaths {
    /// The paths for each `--prefix`, in the order of the flags.
    pub fn all(spec: &Spec) -> Vec<Self> {
        (0..spec.choices.prefixes.len()).map(|index| Self::new(index, spec)).collect()
    }

    fn new(index: usize, spec: &Spec) -> Self {
        let folder = format!("local/prefix/{index}");
        let library_dirs = vec![
            format!("{folder}/lib"),
            format!("{folder}/lib64"),
            // Meson installs into this folder on Debian.
            format!("{folder}/lib/{}-linux-gnu", spec.target.arch),
        ];
        let mut pkg_config_dirs: Vec<String> = library_dirs.iter().map(|dir| format!("{dir}/pkgconfig")).collect();
        pkg_config_dirs.push(format!("{folder}/share/pkgconfig"));
        Self { folder, library_dirs, pkg_config_dirs }
    }
}

/// The folders of the prefixes' libraries and of CUDA's libraries, from the toolchain's folder.
pub fn shipped_library_dirs(spec: &Spec) -> Vec<String> {
    let mut dirs = Vec::new();
    for prefix in PrefixPaths::all(spec) {
        dirs.extend(prefix.library_dirs);
    }
    if spec.cuda.is_some() {
        dirs.push(format!("{}/lib64", spec.cuda_dir()));
    }
    dirs
}
