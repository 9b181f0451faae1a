//! Makes `uname` give the target's release of Linux.
//!
//! Programs choose their system calls by that release. OpenSSL, for one, gives up if a kernel that should have
//! `getrandom` lacks it. The kernel has no setting for the release, so a seccomp filter hands each call of `uname` to a
//! helper process, which writes the answer into the caller's memory. The helper ends with the last filtered process.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use rustix::process::{self, Pid, PidfdFlags, PidfdGetfdFlags, WaitOptions};

use crate::base::ui;
use crate::base::version::Version;

/// The first release of Linux that has all that the helper needs.
const HELPER_FROM: Version = Version::new(5, 19);
/// The personality under which the kernel calls itself 2.6.
const UNAME26: libc::c_ulong = 0x002_0000;
/// The value with which `personality` only tells the present personality.
const ASK_PERSONALITY: libc::c_ulong = 0xffff_ffff;
/// seccomp's number for the system calls of x86-64.
const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;

/// This process must have only one thread.
pub fn report(kernel: Version) {
    // This is the nearest that the kernel comes by itself. It serves wherever the helper cannot.
    let is_2_6 = kernel.major() == 2;
    if is_2_6 {
        // SAFETY: the call takes no address.
        unsafe { libc::personality(libc::personality(ASK_PERSONALITY) as libc::c_ulong | UNAME26) };
    }
    if let Err(cause) = start_helper(&with_three_numbers(kernel)) {
        let instead = if is_2_6 { "a later release of 2.6" } else { "the host's release" };
        ui::warn(format_args!("uname will give {instead}, and not Linux {kernel}: {cause}"));
    }
}

fn with_three_numbers(kernel: Version) -> String {
    let release = kernel.to_string();
    if release.matches('.').count() < 2 { release + ".0" } else { release }
}

/// One end of the talk between this process and the helper, in which each message is a file descriptor's number.
struct Channel(PipeReader, PipeWriter);

impl Channel {
    fn send(&mut self, file: RawFd) -> io::Result<()> {
        self.1.write_all(&file.to_ne_bytes())
    }

    fn receive(&mut self) -> io::Result<RawFd> {
        let mut bytes = [0; size_of::<RawFd>()];
        self.0.read_exact(&mut bytes).map_err(|_| io::Error::other("no process may read another's memory here"))?;
        Ok(RawFd::from_ne_bytes(bytes))
    }

    /// Has the helper copy a file descriptor, and waits until it has.
    fn hand_over(&mut self, file: RawFd) -> io::Result<()> {
        self.send(file)?;
        self.receive().map(drop)
    }

    /// The helper's side of `hand_over`.
    fn take_from(&mut self, owner: &OwnedFd) -> io::Result<OwnedFd> {
        let copy = process::pidfd_getfd(owner, self.receive()?, PidfdGetfdFlags::empty())?;
        self.send(copy.as_raw_fd())?;
        Ok(copy)
    }
}

fn start_helper(release: &str) -> io::Result<()> {
    if hosts_kernel().is_none_or(|kernel| kernel < HELPER_FROM) {
        return Err(io::Error::other(format!("the host's Linux is older than {HELPER_FROM}")));
    }
    // The helper must not be a child of the program, which may wait for all its children.
    if process::getpid().is_init() {
        return Err(io::Error::other("the program is the first process of its container"));
    }
    let this_process = process::pidfd_open(process::getpid(), PidfdFlags::empty())?;
    let ((helper_reads, own_writes), (own_reads, helper_writes)) = (io::pipe()?, io::pipe()?);
    let (mut own_end, helpers_end) = (Channel(own_reads, own_writes), Channel(helper_reads, helper_writes));
    let Some(go_between) = fork()? else {
        drop(own_end);
        if let Ok(None) = fork() {
            let _ = serve(helpers_end, &this_process, release);
        }
        // SAFETY: this ends the process without running the destructors that belong to its parent.
        unsafe { libc::_exit(0) }
    };
    drop(helpers_end);
    // This fails, harmlessly, if the caller of `run` has set SIGCHLD to be ignored.
    let _ = process::waitpid(Some(go_between), WaitOptions::empty());
    // A filter cannot be taken back, so the helper first shows that it may reach into this process.
    own_end.hand_over(this_process.as_raw_fd())?;
    let listener = filter_uname()?;
    own_end.hand_over(listener.as_raw_fd())
}

fn hosts_kernel() -> Option<Version> {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").ok()?;
    let mut numbers = release.split(|letter: char| !letter.is_ascii_digit());
    Some(Version::new(numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// The child's id in the parent, and `None` in the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the process has one thread, so the child may do all that the parent may.
    let child = checked(unsafe { libc::fork() }.into())?;
    Ok(Pid::from_raw(child as i32))
}

fn checked(outcome: libc::c_long) -> io::Result<libc::c_long> {
    if outcome < 0 { Err(io::Error::last_os_error()) } else { Ok(outcome) }
}

/// Makes each later call of `uname` wait for an answer, and returns the file from which the calls are read.
fn filter_uname() -> io::Result<OwnedFd> {
    let instruction =
        |code: u32, skip_if_false, k| libc::sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    let load = |offset: usize| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, offset as u32);
    let unless_equal_skip = |value, count| instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, count, value);
    let mut instructions = [
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        unless_equal_skip(AUDIT_ARCH_X86_64, 3),
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
        unless_equal_skip(libc::SYS_uname as u32, 1),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_USER_NOTIF),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: instructions.len() as u16, filter: instructions.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    // With the second flag no signal ends a call that the helper has read, so the helper never writes too late.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the program outlives the call, whose result is a new file descriptor.
    unsafe {
        let listener = checked(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program))?;
        Ok(OwnedFd::from_raw_fd(listener as RawFd))
    }
}

/// The helper's whole life.
fn serve(mut channel: Channel, program: &OwnedFd, release: &str) -> io::Result<()> {
    // A signal from the terminal is meant for the program, which may go on after it.
    process::setsid()?;
    channel.take_from(program)?;
    let listener = channel.take_from(program)?;
    let listener_number = listener.as_raw_fd();
    // SAFETY: the helper uses no other file from here on, and `utsname` is plain bytes that the kernel fills.
    let mut names = unsafe {
        // Whoever reads the program's output waits until every process has closed the pipe.
        libc::syscall(libc::SYS_close_range, 0, listener_number - 1, 0);
        libc::syscall(libc::SYS_close_range, listener_number + 1, u32::MAX, 0);
        std::mem::forget(channel);
        let mut names: libc::utsname = std::mem::zeroed();
        libc::uname(&mut names);
        names
    };
    names.release.fill(0);
    for (place, byte) in names.release.iter_mut().zip(release.bytes()) {
        *place = byte as libc::c_char;
    }
    loop {
        let mut event = libc::pollfd { fd: listener_number, events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one event, and it outlives the call.
        unsafe { libc::poll(&mut event, 1, -1) };
        if event.revents & libc::POLLIN != 0 {
            answer(&listener, &names);
        } else if event.revents != 0 {
            return Ok(());
        }
    }
}

/// Answers one call. If the caller's memory cannot be written, the kernel makes the call itself.
fn answer(listener: &OwnedFd, names: &libc::utsname) {
    let size = size_of::<libc::utsname>();
    // SAFETY: each request gets the structure that it is defined for, and only another process's memory is written.
    unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        if libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) != 0 {
            return;
        }
        let from = libc::iovec { iov_base: std::ptr::from_ref(names).cast_mut().cast(), iov_len: size };
        let to = libc::iovec { iov_base: call.data.args[0] as *mut libc::c_void, iov_len: size };
        let is_written = libc::process_vm_writev(call.pid as libc::pid_t, &from, 1, &to, 1, 0) == size as isize;
        let flags = if is_written { 0 } else { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 };
        let mut reply = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut reply);
    }
}
