//! The folders of a payload, from its root. Templates name none themselves.

use serde::Serialize;

use crate::base::version::Version;
use crate::spec::Spec;

#[derive(Serialize)]
pub struct PayloadPaths {
    sysroot: &'static str,
    pkg_config_dirs: Vec<String>,
    runtime_include: &'static str,
    runtime_lib: &'static str,
    stand_ins: &'static str,
    binutils: String,
    binutils_plugins: String,
    gcc_bin: &'static str,
    gcc_lib: String,
    gcc_libexec: String,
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
            stand_ins: "stand-ins",
            binutils: format!("gcc/{triple}/bin"),
            binutils_plugins: format!("gcc/{triple}/lib/bfd-plugins"),
            gcc_bin: "gcc/bin",
            gcc_lib: format!("gcc/lib/gcc/{triple}/{gcc}"),
            gcc_libexec: format!("gcc/libexec/gcc/{triple}/{gcc}"),
            cxx_headers: format!("gcc/{}", compiler.cxx_headers),
            clang_bin: "clang/bin",
            clang_lib: "clang/lib",
            clang_resources: format!("clang/lib/clang/{}", compiler.clang.map_or(0, Version::major)),
        }
    }
}
