//! Errors that carry the next step, and the one place that words them.

use std::error::Error;
use std::{fmt, io};

/// A link in an error's chain that holds a hint instead of a cause.
#[derive(Debug)]
struct Advice {
    hint: String,
    error: anyhow::Error,
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.hint)
    }
}

impl Error for Advice {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.error.as_ref())
    }
}

pub fn advise(error: impl Into<anyhow::Error>, hint: impl Into<String>) -> anyhow::Error {
    anyhow::Error::new(Advice { hint: hint.into(), error: error.into() })
}

pub trait Hint<T> {
    fn hint(self, hint: impl Into<String>) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Hint<T> for Result<T, E> {
    fn hint(self, hint: impl Into<String>) -> anyhow::Result<T> {
        self.map_err(|error| advise(error, hint))
    }
}

/// Returns an error with its next step: `refuse!("what is wrong"; "what to do")`.
macro_rules! refuse {
    ($problem:literal $(, $p:expr)*; $hint:literal $(, $h:expr)* $(,)?) => {
        return Err($crate::base::error::advise(
            anyhow::anyhow!($problem $(, $p)*),
            format!($hint $(, $h)*),
        ))
    };
}
pub(crate) use refuse;

/// The problem and its causes, outermost first.
pub fn causes(error: &anyhow::Error) -> Vec<String> {
    let mut causes: Vec<String> = Vec::new();
    for cause in error.chain().filter(|link| !link.is::<Advice>()).map(ToString::to_string) {
        // Some errors quote their cause in their own message, and the cause is not to be shown twice.
        if !causes.last().is_some_and(|outer| outer.contains(&cause)) {
            causes.push(cause);
        }
    }
    causes
}

pub fn is_disk_full(error: &anyhow::Error) -> bool {
    let mut io_errors = error.chain().filter_map(|link| link.downcast_ref::<io::Error>());
    io_errors.any(|error| matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
}

pub fn hints(error: &anyhow::Error) -> Vec<String> {
    if is_disk_full(error) {
        return vec!["free some space, or put --out or --cache-dir on another disk, and run it again".into()];
    }
    error.chain().filter(|link| link.is::<Advice>()).map(ToString::to_string).collect()
}

pub fn one_line(error: &anyhow::Error) -> String {
    causes(error).join(": ")
}
