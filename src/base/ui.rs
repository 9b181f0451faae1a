//! Everything that reaches the terminal: results on standard output, the rest on standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, OnceLock};
use std::time::Instant;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::error;

#[derive(Clone, Copy, PartialEq)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

static VERBOSITY: OnceLock<Verbosity> = OnceLock::new();
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub fn set_verbosity(verbosity: Verbosity) {
    VERBOSITY.get_or_init(|| verbosity);
}

pub fn is_quiet() -> bool {
    VERBOSITY.get() == Some(&Verbosity::Quiet)
}

/// Writes a result. A reader that has gone away, such as `head`, is not an error.
pub fn result(text: impl Display) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{}", harmless(&text.to_string(), &['\n', '\t'])) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write to standard output"))
        }
        _ => Ok(()),
    }
}

pub fn status(text: impl Display) {
    if !is_quiet() {
        line("", text);
    }
}

/// Shown only with `--verbose`.
pub fn detail(text: impl Display) {
    if VERBOSITY.get() == Some(&Verbosity::Verbose) {
        line(&label("detail", 90), text);
    }
}

pub fn timed<T>(what: impl Display, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    detail(format_args!("{what} took {} ms", start.elapsed().as_millis()));
    result
}

pub fn warn(text: impl Display) {
    line(&label("warning", 33), text);
}

pub fn hint(text: impl Display) {
    line(&label("hint", 36), text);
}

pub fn fail(failure: &anyhow::Error) {
    for (depth, cause) in error::causes(failure).iter().enumerate() {
        line(&if depth == 0 { label("error", 31) } else { "  because: ".into() }, cause.trim_end());
    }
    error::hints(failure).iter().for_each(hint);
}

/// A bar that counts bytes and disappears when dropped. It shows only on a terminal.
pub fn progress(name: &str, bytes: u64) -> ProgressBar {
    if is_quiet() || !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg:44!} {wide_bar} {decimal_bytes:>10}/{decimal_total_bytes:10}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(bytes).with_style(style).with_finish(ProgressFinish::AndClear);
    BARS.add(bar.with_message(one_line(name)))
}

/// Text from a file, made safe to show as part of one line.
pub fn one_line(text: &str) -> String {
    harmless(text, &[])
}

/// Spells out control and text-direction characters, which a terminal would obey.
fn harmless(text: &str, allowed: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let obeyed = c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if obeyed && !allowed.contains(&c) {
            // This spelling is also valid inside a JSON string.
            shown.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            shown.push(c);
        }
    }
    shown
}

fn label(word: &str, colour: u8) -> String {
    if io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) {
        format!("\x1b[1;{colour}m{word}:\x1b[0m ")
    } else {
        format!("{word}: ")
    }
}

fn line(label: &str, text: impl Display) {
    let line = format!("{label}{}\n", harmless(&text.to_string(), &['\n']));
    // There is nowhere to report a failure to write to standard error.
    let _ = BARS.suspend(|| io::stderr().write_all(line.as_bytes()));
}
