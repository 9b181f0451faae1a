//! Runs programs for another processor through QEMU.
//!
//! QEMU cannot start a child by itself: the kernel must know that such programs go to QEMU. From Linux 6.7, a user
//! namespace can have a list of such handlers of its own. The machine's own list is never changed.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use rustix::mount::{self, MountFlags};

use super::identity::OwnSuperuser;
use super::program::{self, ProgramKind};
use super::root::Root;
use crate::base::error::refuse;
use crate::base::names::Arch;
use crate::base::ui;
use crate::catalog::Target;
use crate::elf::source::{FileSource, Source};

const IN_ROOT: &str = "/.emulator";
/// The handlers last as long as their mount. This mount comes into the root with `/proc`.
const HANDLERS: &str = "/proc/sys/fs/binfmt_misc";
const FOR_CHILDREN: &str = "that needs Linux 6.7 with user namespaces, or the handler that qemu-user-static registers";
/// The first release of QEMU that can be handed a program's own `argv[0]` by the kernel.
const KEEPS_FIRST_ARGUMENT_FROM: u32 = 6;

pub struct Emulator {
    /// A real path on the host.
    path: PathBuf,
    arch: Arch,
}

impl Emulator {
    /// `None` if this machine runs the target's programs itself.
    pub fn for_target(target: &Target) -> Result<Option<Self>> {
        let arch = target.arch;
        if program::runs_natively(arch) {
            return Ok(None);
        }
        for name in [format!("qemu-{arch}-static"), format!("qemu-{arch}")] {
            // Only a static emulator works in a root that has none of the host's libraries.
            if let Some(path) = program::find_on_host(name.as_ref())
                && matches!(ProgramKind::of(&path), ProgramKind::Elf { is_static: true, .. })
            {
                return Ok(Some(Self { path: fs_err::canonicalize(path)?, arch }));
            }
        }
        refuse!("running {arch} programs here needs a static QEMU"; "install qemu-user-static")
    }

    pub fn add_to(&self, root: &mut Root) {
        root.bind_read_only(self.path.clone(), IN_ROOT.into());
    }

    /// Makes the kernel hand the target's programs to QEMU, in this user namespace alone. A kernel that has only the
    /// machine's list refuses the mount, so nothing is written then.
    pub fn register(&self, _: &OwnSuperuser) -> Result<()> {
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        mount::mount("binfmt_misc", HANDLERS, "binfmt_misc", flags, None)?;
        // A new list has only the files `register` and `status`.
        ensure!(fs_err::read_dir(HANDLERS)?.count() == 2, "the list of handlers is not a new one");
        Ok(fs_err::write(Path::new(HANDLERS).join("register"), self.handler())?)
    }

    /// The line that the kernel's `admin-guide/binfmt-misc` describes.
    fn handler(&self) -> String {
        let mut start = *b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0\0\0";
        start[18..].copy_from_slice(&crate::elf::machine(self.arch).0.to_le_bytes());
        // The mask leaves out the ABI and its version, and lets the type be a program's or a library's.
        let mut mask = [0xff_u8; 20];
        mask[7..9].fill(0);
        mask[16] = 0xfe;
        let escape = |bytes: [u8; 20]| bytes.map(|byte| format!("\\x{byte:02x}")).concat();
        // With F the kernel opens QEMU now, and with P it hands on `argv[0]`.
        let flags = if self.major_version() >= Some(KEEPS_FIRST_ARGUMENT_FROM) { "FP" } else { "F" };
        format!(":qemu-{}:M::{}:{}:{}:{flags}", self.arch, escape(start), escape(mask), self.path.display())
    }

    /// The first line is like `qemu-aarch64 version 7.2.22`.
    fn major_version(&self) -> Option<u32> {
        let output = Command::new(&self.path).arg("--version").stdin(Stdio::null()).output().ok()?;
        let text = String::from_utf8(output.stdout).ok()?;
        let (_, version) = text.split_once("version ")?;
        version.split('.').next()?.parse().ok()
    }
}

/// The command for a program, inside a root for which no handler could be registered.
pub fn command_without_own_handler(program: &Path, target: &Target) -> Command {
    if machine_has_handler(target) {
        return Command::new(program);
    }
    let arch = target.arch;
    ui::status(format_args!("The program cannot start {arch} programs here: {FOR_CHILDREN}"));
    let mut words = interpreter_of(program);
    words.push(program.into());
    if !matches!(ProgramKind::of(words[0].as_ref()), ProgramKind::Elf { arch: built_for, .. } if built_for == arch) {
        return Command::new(program);
    }
    let mut command = Command::new(IN_ROOT);
    command.args(words);
    command
}

/// The interpreter that a script's first line names, and its one argument if it has any. Empty for any other file.
fn interpreter_of(script: &Path) -> Vec<OsString> {
    const MAX_LINE_BYTES: u64 = 256;
    let read_start = || FileSource::open(script).ok()?.peek(0, MAX_LINE_BYTES).ok();
    let start = read_start().unwrap_or_default();
    let Some(text) = start.strip_prefix(b"#!") else { return Vec::new() };
    let line = text.split(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii();
    line.splitn(2, u8::is_ascii_whitespace).map(|word| OsStr::from_bytes(word.trim_ascii()).into()).collect()
}

/// A container does not see the machine's list, so this tries to start the target's loader, which only prints its usage.
fn machine_has_handler(target: &Target) -> bool {
    let mut loader = Command::new(target.loader());
    loader.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok()
}
