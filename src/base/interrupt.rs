//! Lets a process clear up when Ctrl-C, `kill` or a closed terminal ends it.
//!
//! A signal handler may not remove files, and other threads would go on writing them meanwhile. So the handler
//! starts this program afresh in the same process, which ends all other threads. The fresh program gets the
//! arguments that were left with `ClearUp::arrange`, clears up in `resume`, and then dies of the signal.

use std::ffi::{CStr, CString, OsString, c_char, c_int};
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{io, mem, ptr};

const SIGNALS: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
/// The first argument of the fresh program. No command has this name.
const MARKER: &CStr = c"clear-up-after-signal";

/// The command line of the fresh program, in the form that `execv` takes. Null if there is nothing to clear up.
static COMMAND_LINE: AtomicPtr<*const c_char> = AtomicPtr::new(ptr::null_mut());
/// The arguments of each living `ClearUp`.
static ARRANGED: Mutex<Vec<Vec<CString>>> = Mutex::new(Vec::new());
static IS_POSTPONING: AtomicBool = AtomicBool::new(false);
/// The signal that has come while signals were postponed, or 0.
static POSTPONED_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// While this value lives, a signal leads to `resume`.
pub struct ClearUp(Vec<CString>);

/// While this value lives, a signal waits. It guards a few quick steps that belong together.
pub struct Postponed(());

impl ClearUp {
    /// No argument may be empty.
    pub fn arrange(arguments: Vec<OsString>) -> io::Result<Self> {
        let words = arguments.into_iter().map(|word| CString::new(word.into_vec())).collect::<Result<Vec<_>, _>>()?;
        change_arranged(|arranged| arranged.push(words.clone()));
        SIGNALS.into_iter().for_each(handle_unless_ignored);
        Ok(Self(words))
    }
}

impl Drop for ClearUp {
    fn drop(&mut self) {
        change_arranged(|arranged| arranged.retain(|words| *words != self.0));
    }
}

impl Postponed {
    pub fn signals() -> Self {
        IS_POSTPONING.store(true, Ordering::SeqCst);
        SIGNALS.into_iter().for_each(handle_unless_ignored);
        Self(())
    }
}

impl Drop for Postponed {
    fn drop(&mut self) {
        IS_POSTPONING.store(false, Ordering::SeqCst);
        let signal = POSTPONED_SIGNAL.swap(0, Ordering::SeqCst);
        if signal != 0 {
            // SAFETY: raising a signal touches no memory.
            unsafe { libc::raise(signal) };
        }
    }
}

/// Changes the list of arguments, and gives the handler a new command line. There, an empty word ends each group.
fn change_arranged(change: impl FnOnce(&mut Vec<Vec<CString>>)) {
    let mut arranged = ARRANGED.lock().unwrap_or_else(PoisonError::into_inner);
    change(&mut arranged);
    if arranged.is_empty() {
        COMMAND_LINE.store(ptr::null_mut(), Ordering::SeqCst);
        return;
    }
    // The handler may read the command line at any time, so its memory is never freed.
    let mut command_line = vec![c"sysroot-forge".as_ptr(), MARKER.as_ptr()];
    for words in arranged.iter() {
        command_line.extend(words.iter().map(|word| word.clone().into_raw().cast_const()));
        command_line.push(c"".as_ptr());
    }
    command_line.push(ptr::null());
    COMMAND_LINE.store(command_line.leak().as_mut_ptr(), Ordering::SeqCst);
}

/// In the fresh program, calls `clear_up` with each group of arranged arguments, and ends the process.
/// After an ordinary start it does nothing.
pub fn resume(clear_up: impl Fn(&[OsString])) {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first.as_encoded_bytes() != MARKER.to_bytes()) {
        return;
    }
    let words: Vec<_> = arguments.collect();
    words.split(|word| word.is_empty()).for_each(clear_up);
    // The signal has been waiting since the handler raised it. Unblocked, it ends the process, so that a shell
    // sees an interrupted command and stops its script.
    // SAFETY: the set is valid, and the old mask is not asked for.
    unsafe { libc::pthread_sigmask(libc::SIG_UNBLOCK, &signal_set(), ptr::null_mut()) };
    std::process::exit(2);
}

/// A signal that the caller ignores, as `nohup` does, stays ignored.
fn handle_unless_ignored(signal: c_int) {
    // SAFETY: all zeros is a valid `sigaction`, and the handler calls only functions that handlers may call.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        if action.sa_sigaction != libc::SIG_IGN {
            action.sa_sigaction = start_afresh as extern "C" fn(c_int) as usize;
            action.sa_mask = signal_set();
            action.sa_flags = libc::SA_RESTART;
            libc::sigaction(signal, &raw const action, ptr::null_mut());
        }
    }
}

/// The signal handler. The signal is blocked while the handler runs, and stays blocked in the fresh program.
extern "C" fn start_afresh(signal: c_int) {
    if IS_POSTPONING.load(Ordering::SeqCst) {
        POSTPONED_SIGNAL.store(signal, Ordering::SeqCst);
        return;
    }
    let command_line = COMMAND_LINE.load(Ordering::SeqCst);
    // SAFETY: the command line ends with a null pointer and is never freed.
    unsafe {
        libc::raise(signal);
        if !command_line.is_null() {
            libc::execv(c"/proc/self/exe".as_ptr(), command_line);
        }
        // There is nothing to clear up, or no way to do so. The raised signal now takes its usual course.
        libc::signal(signal, libc::SIG_DFL);
    }
}

fn signal_set() -> libc::sigset_t {
    // SAFETY: `sigemptyset` makes the set valid before anything is added to it.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&raw mut set);
        for signal in SIGNALS {
            libc::sigaddset(&raw mut set, signal);
        }
        set
    }
}
