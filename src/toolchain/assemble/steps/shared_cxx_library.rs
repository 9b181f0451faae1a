//! Links the shared C++ library. The linker is the payload's own, so the bytes are the same anywhere.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::runtime::library_dir;
use crate::base::error::Hint;
use crate::elf::relocatable::weaken_unique;
use crate::elf::static_library::{self, IndexPadding, Member};
use crate::toolchain::assemble::tree::Tree;
use crate::toolchain::spec::Spec;

const FLAGS: &str = "-shared -nostdlib --strip-all --build-id --eh-frame-hdr --hash-style=gnu \
                     -z defs -z relro -z noexecstack -z nodelete";

/// Links the `members` of the static C++ library into one shared library, and adds that library to the tree.
pub fn link(tree: &mut Tree, spec: &Spec, members: &[Member]) -> Result<()> {
    let name = spec.shared_runtime_name();
    let scratch = tempfile::tempdir()?;
    let mut members = members.to_vec();
    for member in &mut members {
        weaken_unique(&mut member.bytes)?;
    }
    fs_err::write(scratch.path().join("whole.a"), static_library::write(&members, IndexPadding::Inside)?)?;
    // A version of its own keeps each symbol apart from the system's, whichever is loaded first.
    let version = format!("PRIVATE_CXX_GCC{}_GLIBC{}", spec.compiler.gcc, spec.target.glibc);
    fs_err::write(scratch.path().join("versions"), format!("{version} {{ global: *; }};"))?;

    let target = &spec.target;
    let triple = target.triple();
    // The linker runs in the scratch folder, so each input is named by its absolute path.
    let in_payload = |path: &str| Ok::<_, anyhow::Error>(std::path::absolute(tree.on_disk(path)?)?);
    let of_gcc = |file: &str| in_payload(&format!("gcc/lib/gcc/{triple}/{}/{file}", spec.compiler.gcc));
    let in_sysroot = |file: &str| in_payload(&format!("{}/{file}", library_dir(tree, target, file)?));
    let loader = target.loader().rsplit('/').next().unwrap_or_default();

    let mut linker = Command::new(in_payload(&format!("gcc/{triple}/bin/ld.bfd"))?);
    linker.env_clear().current_dir(&scratch).args(FLAGS.split_whitespace());
    linker.args(["--version-script=versions", "-soname", &name, "-o", "out"]);
    linker.args([in_sysroot("crti.o")?, of_gcc("crtbeginS.o")?]).args([
        "--whole-archive",
        "whole.a",
        "--no-whole-archive",
    ]);
    linker.args([
        in_payload("runtime/lib/libstdc++.so.6")?,
        in_payload("runtime/lib/libgcc_s.so.1")?,
        of_gcc("libgcc.a")?,
    ]);
    linker.args([in_sysroot("libm.so.6")?, in_sysroot("libpthread.so.0")?, in_sysroot("libc.so.6")?]);
    linker.arg("--as-needed").args([in_sysroot("librt.so.1")?, in_sysroot("libdl.so.2")?, in_sysroot(loader)?]);
    linker.args([in_sysroot("libc_nonshared.a")?, of_gcc("crtendS.o")?, in_sysroot("crtn.o")?]);

    let ran = linker.output().context("the toolchain's linker does not start");
    let ran = ran.hint("put the toolchain on a disk from which programs may run")?;
    ensure!(ran.status.success(), "cannot link {name}:\n{}", String::from_utf8_lossy(&ran.stderr).trim_end());
    tree.put(&format!("runtime/shared/{name}"), &fs_err::read(scratch.path().join("out"))?, true)
}
