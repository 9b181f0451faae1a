//! Makes the system calls that the target's kernel lacks fail as they would there, and `uname` name that kernel.

mod uname;

use std::path::Path;

use anyhow::{Context, Result};
use rustix::io::Errno;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, TargetArch};

use crate::base::error::{Hint, refuse};
use crate::base::names::Arch;
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::Target;

pub struct Filter {
    calls: BpfProgram,
    /// The target's release of Linux, if the catalog gives it.
    kernel: Option<Version>,
}

/// A seccomp filter that allows only the calls that the sysroot's kernel header lists. That list includes the calls
/// that the distribution backported.
pub fn filter(target: &Target, sysroot: &Path) -> Result<Filter> {
    if target.arch != Arch::X86_64 {
        refuse!("--old-kernel cannot tell an emulator's system calls from the program's"; "leave it out for {}", target.arch);
    }
    let header = read_header(target, sysroot)
        .context("the sysroot has no asm/unistd_64.h, which lists its system calls")
        .hint("pack the kernel's headers too")?;
    // A call with an empty list of conditions matches whatever its arguments are.
    let known_calls = header.lines().filter_map(call_number).map(|number| (number, Vec::new())).collect();
    let for_unknown_calls = SeccompAction::Errno(Errno::NOSYS.raw_os_error() as u32);
    let filter = SeccompFilter::new(known_calls, for_unknown_calls, SeccompAction::Allow, TargetArch::x86_64)?;
    Ok(Filter { calls: filter.try_into()?, kernel: target.kernel })
}

fn read_header(target: &Target, sysroot: &Path) -> Option<String> {
    let mut include_dirs = target.include_dirs.iter().map(|dir| &**dir).chain(["usr/include"]);
    include_dirs.find_map(|dir| text::read(&sysroot.join(dir).join("asm/unistd_64.h")).ok())
}

/// The number in a line such as `#define __NR_read 0`.
fn call_number(line: &str) -> Option<i64> {
    let name_and_number = line.strip_prefix("#define __NR_")?;
    let number = name_and_number.split_whitespace().nth(1)?;
    number.parse().ok()
}

/// Puts the filter on this process and on all that it starts.
pub fn apply(filter: &Filter) -> Result<()> {
    if let Some(kernel) = filter.kernel {
        uname::report(kernel);
    }
    seccompiler::apply_filter(&filter.calls)
        .context("this system does not allow the seccomp filter that --old-kernel needs")
        .hint("leave --old-kernel out")
}
