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

pub fn link(tree: &mut Tree, spec: &Spec, members: &[Member]) -> Result<()> {
    let (name, scratch) = (spec.shared_runtime_name(), tempfile::tempdir()?);
    let mut members = members.to_vec();
    members.iter_mut().try_for_each(|member| weaken_unique(&mut member.bytes))?;
    fs_err::write(scratch.path().join("whole.a"), static_library::write(&members, IndexPadding::Inside)?)?;
    // A version of its own keeps each symbol apart from the system's, whichever is loaded first.
    let version = format!("PRIVATE_CXX_GCC{}_GLIBC{}", spec.compiler.gcc, spec.target.glibc);
    fs_err::write(scratch.path().join("versions"), format!("{version} {{ global: *; }};"))?;

    let (triple, target) = (spec.target.triple(), &spec.target);
    let ours = |path: &str| Ok::<_, anyhow::Error>(std::path::absolute(tree.on_disk(path)?)?);
    let gccs = |file: &str| ours(&format!("gcc/lib/gcc/{triple}/{}/{file}", spec.compiler.gcc));
    let systems = |file: &str| ours(&format!("{}/{file}", library_dir(tree, target, file)?));
    let loader = target.loader().rsplit('/').next().unwrap_or_default();

    let mut linker = Command::new(ours(&format!("gcc/{triple}/bin/ld.bfd"))?);
    linker.env_clear().current_dir(&scratch).args(FLAGS.split_whitespace());
    linker.args(["--version-script=versions", "-soname", &name, "-o", "out"]);
    linker.args([systems("crti.o")?, gccs("crtbeginS.o")?]).args(["--whole-archive", "whole.a", "--no-whole-archive"]);
    linker.args([ours("runtime/lib/libstdc++.so.6")?, ours("runtime/lib/libgcc_s.so.1")?, gccs("libgcc.a")?]);
    linker.args([systems("libm.so.6")?, systems("libpthread.so.0")?, systems("libc.so.6")?]);
    linker.arg("--as-needed").args([systems("librt.so.1")?, systems("libdl.so.2")?, systems(loader)?]);
    linker.args([systems("libc_nonshared.a")?, gccs("crtendS.o")?, systems("crtn.o")?]);

    let ran = linker.output().context("the toolchain's linker does not start");
    let ran = ran.hint("put the toolchain on a disk from which programs may run")?;
    ensure!(ran.status.success(), "cannot link {name}:\n{}", String::from_utf8_lossy(&ran.stderr).trim_end());
    tree.put(&format!("runtime/shared/{name}"), &fs_err::read(scratch.path().join("out"))?, true)
}
