//! Makes the system calls that the target's kernel lacks fail as they would there.

use std::path::Path;

use anyhow::{Context, Result};
use rustix::io::Errno;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, TargetArch};

use crate::base::error::{Hint, refuse};
use crate::base::names::Arch;
use crate::base::text;
use crate::catalog::Target;

/// The sysroot's own header lists the calls, with those that its distribution backported.
pub fn filter(target: &Target, sysroot: &Path) -> Result<BpfProgram> {
    if target.arch != Arch::X86_64 {
        refuse!("--old-kernel cannot tell an emulator's system calls from the program's"; "leave it out for {}", target.arch);
    }
    let mut folders = target.include_dirs.iter().map(|dir| &**dir).chain(["usr/include"]);
    let header = folders.find_map(|dir| text::read(&sysroot.join(dir).join("asm/unistd_64.h")).ok());
    let header = header
        .context("the sysroot has no asm/unistd_64.h, which lists its system calls")
        .hint("pack the kernel's headers too")?;
    let numbers =
        header.lines().filter_map(|line| line.strip_prefix("#define __NR_")?.split_whitespace().nth(1)?.parse().ok());
    let missing = SeccompAction::Errno(Errno::NOSYS.raw_os_error() as u32);
    let rules = numbers.map(|number| (number, Vec::new())).collect();
    Ok(SeccompFilter::new(rules, missing, SeccompAction::Allow, TargetArch::x86_64)?.try_into()?)
}

pub fn apply(filter: &BpfProgram) -> Result<()> {
    seccompiler::apply_filter(filter)
        .context("this system does not allow the seccomp filter that --old-kernel needs")
        .hint("leave --old-kernel out")
}
