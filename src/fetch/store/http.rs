//! Downloads that survive resets, stalls and busy web servers.
//!
//! `Session::attempt` makes one request, which resumes at the end of the file. `Http::download` repeats attempts, with
//! growing pauses, until the file is whole or the attempts have stopped bringing new bytes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;
use netrc::Netrc;
use reqwest::blocking::{Client, Response};
use reqwest::{StatusCode, header};
use url::{Origin, Url};

use super::impostor;
use crate::base::{error, text, ui};

/// A download is given up after this many failed attempts in a row. An attempt that brought new bytes starts a new row.
const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// How many bytes the whole file must have.
#[derive(Clone, Copy)]
pub enum Size {
    Exactly(u64),
    AtMost(u64),
}

pub struct Http {
    timeout: Duration,
    /// Made on first use, because loading the certificate store takes time that most runs need not spend.
    session: OnceLock<Result<Session, String>>,
    /// The web servers that never answered, each with its error, so that no further file waits for them again.
    dead_web_servers: Mutex<HashMap<Origin, String>>,
}

struct Session {
    client: Client,
    netrc: Netrc,
}

/// Why one attempt did not complete the file.
enum Failure {
    NotFound,
    /// The web server could not be reached, or stayed silent.
    NoAnswer(anyhow::Error),
    /// The web server answered, and another attempt may work. The web server may have asked for a pause.
    Temporary {
        problem: anyhow::Error,
        pause: Option<Duration>,
    },
    Permanent(anyhow::Error),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Permanent(anyhow::Error::new(error).context("cannot write the download"))
    }
}

impl Http {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, session: OnceLock::new(), dead_web_servers: Mutex::default() }
    }

    /// Completes `file`, which may hold the start of the download already. Returns false if the web server has no such
    /// file.
    pub fn download(&self, url: &Url, file: &mut File, size: Size, bar: &ProgressBar) -> Result<bool> {
        let session = self.session()?;
        let mut failures = 0;
        let mut most_bytes = file.metadata()?.len();
        loop {
            if let Some(problem) = self.dead_web_servers().get(&url.origin()) {
                return Err(anyhow!("{problem}"));
            }
            let outcome = session.attempt(url, file, size, bar);
            let was_silent = matches!(outcome, Err(Failure::NoAnswer(_)));
            let (problem, asked_pause) = match outcome {
                Ok(()) => return Ok(true),
                Err(Failure::NotFound) => return Ok(false),
                Err(Failure::Permanent(problem)) => return Err(problem),
                Err(Failure::NoAnswer(problem)) => (problem, None),
                Err(Failure::Temporary { problem, pause }) => (problem, pause),
            };

            // An attempt that brought new bytes counts as the first failure of a new row.
            let bytes = file.metadata()?.len();
            failures = if bytes > most_bytes { 1 } else { failures + 1 };
            most_bytes = most_bytes.max(bytes);
            if failures == ATTEMPTS {
                if was_silent {
                    self.dead_web_servers().insert(url.origin(), error::one_line(&problem));
                }
                return Err(problem.context(format!("gave up after {ATTEMPTS} attempts")));
            }

            let pause = asked_pause.unwrap_or(FIRST_PAUSE * 2_u32.pow(failures - 1));
            if pause > LONGEST_PAUSE {
                return Err(problem.context(format!("the server asks for a pause of {} s", pause.as_secs())));
            }
            std::thread::sleep(pause);
        }
    }

    fn session(&self) -> Result<&Session> {
        let start = || Session::new(self.timeout).map_err(|failure| error::one_line(&failure));
        match self.session.get_or_init(start) {
            Ok(session) => Ok(session),
            Err(problem) => Err(anyhow!("{problem}")),
        }
    }

    fn dead_web_servers(&self) -> MutexGuard<'_, HashMap<Origin, String>> {
        self.dead_web_servers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Session {
    fn new(timeout: Duration) -> Result<Self> {
        // This fails only if a provider is installed already.
        #[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and builds with any C compiler")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .user_agent(concat!("sysroot-forge/", env!("CARGO_PKG_VERSION")))
            .referer(false)
            // The blocking client applies this to each wait, not to the whole transfer.
            .timeout(timeout)
            .build()
            .context("cannot set up HTTPS; install the system's CA certificates or set SSL_CERT_FILE")?;
        Ok(Self { client, netrc: read_netrc() })
    }

    /// Asks once for the rest of the file, and appends what comes.
    fn attempt(&self, url: &Url, file: &mut File, size: Size, bar: &ProgressBar) -> Result<(), Failure> {
        let have = file.seek(SeekFrom::End(0))?;
        let mut request = self.client.get(url.clone()).header(header::ACCEPT_ENCODING, "identity");
        if have > 0 {
            request = request.header(header::RANGE, format!("bytes={have}-"));
        }
        // A user in the address itself wins over the netrc file.
        if url.username().is_empty()
            && let Some(host) = url.host_str()
            && let Some((_, entry)) = self.netrc.hosts.iter().find(|(name, _)| name.eq_ignore_ascii_case(host))
        {
            request = request.basic_auth(&entry.login, Some(&entry.password));
        }
        let response = request.send().map_err(|problem| match problem.without_url() {
            problem if problem.is_redirect() => Failure::Permanent(problem.into()),
            problem => Failure::NoAnswer(problem.into()),
        })?;

        let status = response.status();
        let answered = anyhow!("the server answered {status}");
        let continues = header_text(&response, header::CONTENT_RANGE).starts_with(&format!("bytes {have}-"));
        match status {
            StatusCode::OK => file.set_len(0)?,
            StatusCode::PARTIAL_CONTENT if continues => {}
            StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE => {
                // The web server cannot resume where the file ends, so the next attempt starts from nothing.
                file.set_len(0)?;
                return Err(Failure::Temporary { problem: answered, pause: Some(Duration::ZERO) });
            }
            StatusCode::NOT_FOUND | StatusCode::GONE => return Err(Failure::NotFound),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                return Err(Failure::Permanent(anyhow!("{answered}; check its entry in ~/.netrc")));
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => {
                return Err(Failure::Temporary { problem: answered, pause: retry_after(&response) });
            }
            _ if status.is_server_error() => {
                return Err(Failure::Temporary { problem: answered, pause: retry_after(&response) });
            }
            _ => return Err(Failure::Permanent(answered)),
        }
        save_body(response, file, size, bar)
    }
}

/// Appends the answer to the file and judges the result. Wrong contents are dropped, and a file that was merely cut
/// short is kept for the next attempt.
fn save_body(mut response: Response, file: &mut File, size: Size, bar: &ProgressBar) -> Result<(), Failure> {
    let (Size::Exactly(limit) | Size::AtMost(limit)) = size;
    // If the web server stated the whole file's length, a short file is all that it has, and another attempt would not
    // help. The caller checks the size. Without a stated length, the connection may merely have been closed.
    let states_whole_length = response.status() == StatusCode::OK && response.content_length().is_some();
    let Received { file_bytes, mut cut_by } = append_body(&mut response, file, limit, bar)?;

    // An impostor is a login page or a pointer of Git LFS, sent in the place of the file.
    if let Some(impostor) = impostor::of(file) {
        file.set_len(0)?;
        return Err(Failure::Permanent(anyhow!("the server sent {impostor}")));
    }
    if file_bytes > limit {
        file.set_len(0)?;
        // The body is never decoded, because some web servers label a .tar.gz as gzip-encoded. So an encoding may be
        // the reason for the wrong size, and the message names the encoding.
        let encoding = header_text(&response, header::CONTENT_ENCODING);
        let why = if encoding.is_empty() { String::new() } else { format!(", with Content-Encoding {encoding}") };
        return Err(Failure::Permanent(anyhow!("the server sent more than the {limit} bytes expected{why}")));
    }
    let is_short = matches!(size, Size::Exactly(_)) && file_bytes < limit && !states_whole_length;
    if is_short && cut_by.is_none() {
        cut_by = Some("the answer ended early".into());
    }
    if let Some(cause) = cut_by {
        let problem = anyhow!("the download was cut after {file_bytes} bytes: {cause}");
        return Err(Failure::Temporary { problem, pause: None });
    }
    Ok(())
}

struct Received {
    /// The file's length, with the bytes of earlier attempts.
    file_bytes: u64,
    /// The network's error, if an error ended the answer.
    cut_by: Option<String>,
}

/// Appends until the answer ends or the file is longer than `limit`. Only an error of the disk is returned as an error.
fn append_body(response: &mut Response, file: &mut File, limit: u64, bar: &ProgressBar) -> std::io::Result<Received> {
    let mut file_bytes = file.seek(SeekFrom::End(0))?;
    let mut buffer = vec![0; 128 << 10];
    loop {
        bar.set_position(file_bytes);
        let count = match response.read(&mut buffer) {
            Ok(count) => count,
            Err(problem) => {
                // The error's own text may hold the address, secrets included.
                let cause = anyhow::Error::new(problem).root_cause().to_string();
                return Ok(Received { file_bytes, cut_by: Some(cause) });
            }
        };
        file.write_all(&buffer[..count])?;
        file_bytes += count as u64;
        if count == 0 || file_bytes > limit {
            return Ok(Received { file_bytes, cut_by: None });
        }
    }
}

fn header_text(response: &Response, name: header::HeaderName) -> &str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// The pause that the web server asks for, which it gives either in seconds or as a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = header_text(response, header::RETRY_AFTER);
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(value).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}

fn read_netrc() -> Netrc {
    let Some(path) = Netrc::get_file() else { return Netrc::default() };
    if let Ok(file) = text::read(&path)
        && let Ok(netrc) = file.parse()
    {
        return netrc;
    }
    // The parser's error is not shown, because it quotes the file, which holds passwords.
    ui::warn(format_args!("{} is not a readable netrc file, so it is ignored", path.display()));
    Netrc::default()
}
