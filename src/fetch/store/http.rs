//! Downloads that survive resets, stalls and busy servers.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;
use netrc::Netrc;
use reqwest::blocking::{Client, Response};
use reqwest::{StatusCode, header};
use url::{Origin, Url};

use super::impostor;
use crate::base::{error, text, ui};

/// Attempts in a row that may bring no new byte.
const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Size {
    Exactly(u64),
    AtMost(u64),
}

pub struct Http {
    timeout: Duration,
    /// Loading the certificate store takes time that most runs need not spend.
    session: OnceLock<Result<Session, String>>,
    /// Servers that never answered, so that each further file does not wait for them again.
    dead: Mutex<HashMap<Origin, String>>,
}

struct Session {
    client: Client,
    netrc: Netrc,
}

enum Failure {
    NotFound,
    NoAnswer(anyhow::Error),
    Temporary(anyhow::Error, Option<Duration>),
    Permanent(anyhow::Error),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Permanent(anyhow::Error::new(error).context("cannot write the download"))
    }
}

impl Http {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, session: OnceLock::new(), dead: Mutex::default() }
    }

    /// Completes `file`, which may hold the start already. False if the server does not have it.
    pub fn download(&self, url: &Url, file: &mut File, size: Size, bar: &ProgressBar) -> Result<bool> {
        let session =
            self.session.get_or_init(|| Session::new(self.timeout).map_err(|failure| error::one_line(&failure)));
        let session = session.as_ref().map_err(|problem| anyhow!("{problem}"))?;
        let dead = || self.dead.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut failures, mut furthest) = (0, file.metadata()?.len());
        loop {
            if let Some(problem) = dead().get(&url.origin()) {
                return Err(anyhow!("{problem}"));
            }
            let (problem, pause, answered) = match session.attempt(url, file, size, bar) {
                Ok(()) => return Ok(true),
                Err(Failure::NotFound) => return Ok(false),
                Err(Failure::Permanent(problem)) => return Err(problem),
                Err(Failure::NoAnswer(problem)) => (problem, None, false),
                Err(Failure::Temporary(problem, pause)) => (problem, pause, true),
            };
            let reached = file.metadata()?.len();
            failures = if reached > furthest { 1 } else { failures + 1 };
            furthest = furthest.max(reached);
            if failures == ATTEMPTS {
                if !answered {
                    dead().insert(url.origin(), error::one_line(&problem));
                }
                return Err(problem.context(format!("gave up after {ATTEMPTS} attempts")));
            }
            if let Some(pause) = pause.filter(|pause| *pause > LONGEST_PAUSE) {
                return Err(problem.context(format!("the server asks for a pause of {} s", pause.as_secs())));
            }
            std::thread::sleep(pause.unwrap_or(FIRST_PAUSE * 2_u32.pow(failures - 1)));
        }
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

    fn attempt(&self, url: &Url, file: &mut File, size: Size, bar: &ProgressBar) -> Result<(), Failure> {
        let have = file.seek(SeekFrom::End(0))?;
        let mut request = self.client.get(url.clone()).header(header::ACCEPT_ENCODING, "identity");
        if have > 0 {
            request = request.header(header::RANGE, format!("bytes={have}-"));
        }
        let host = url.host_str().filter(|_| url.username().is_empty()).unwrap_or_default();
        if let Some((_, entry)) = self.netrc.hosts.iter().find(|(machine, _)| machine.eq_ignore_ascii_case(host)) {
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
                file.set_len(0)?;
                return Err(Failure::Temporary(answered, Some(Duration::ZERO)));
            }
            StatusCode::NOT_FOUND | StatusCode::GONE => return Err(Failure::NotFound),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                return Err(Failure::Permanent(anyhow!("{answered}; check its entry in ~/.netrc")));
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => {
                return Err(Failure::Temporary(answered, retry_after(&response)));
            }
            _ if status.is_server_error() => return Err(Failure::Temporary(answered, retry_after(&response))),
            _ => return Err(Failure::Permanent(answered)),
        }
        save_body(response, file, size, bar)
    }
}

fn save_body(mut response: Response, file: &mut File, size: Size, bar: &ProgressBar) -> Result<(), Failure> {
    let (Size::Exactly(limit) | Size::AtMost(limit)) = size;
    // Only then has the server said that this is all it has. A closed connection says nothing.
    let is_whole = response.status() == StatusCode::OK && response.content_length().is_some();
    let mut have = file.seek(SeekFrom::End(0))?;
    let mut buffer = vec![0; 128 << 10];
    let cut = loop {
        bar.set_position(have);
        let count = match response.read(&mut buffer) {
            Ok(0) => break None,
            Ok(count) => count,
            // The error's own text may hold the address, secrets included.
            Err(problem) => break Some(anyhow::Error::new(problem).root_cause().to_string()),
        };
        file.write_all(&buffer[..count])?;
        have += count as u64;
        if have > limit {
            break None;
        }
    };

    let problem = if let Some(impostor) = impostor::of(file) {
        anyhow!("the server sent {impostor}")
    } else if have > limit {
        // Some servers label a .tar.gz as gzip-encoded, so the body is always saved as it comes.
        let encoding = header_text(&response, header::CONTENT_ENCODING);
        let why = if encoding.is_empty() { String::new() } else { format!(", with Content-Encoding {encoding}") };
        anyhow!("the server sent more than the {limit} bytes expected{why}")
    } else {
        let is_short = matches!(size, Size::Exactly(_)) && have < limit && !is_whole;
        return match cut.or(is_short.then(|| "the answer ended early".into())) {
            Some(cause) => Err(Failure::Temporary(anyhow!("the download was cut after {have} bytes: {cause}"), None)),
            None => Ok(()),
        };
    };
    file.set_len(0)?;
    Err(Failure::Permanent(problem))
}

fn header_text(response: &Response, name: header::HeaderName) -> &str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = header_text(response, header::RETRY_AFTER);
    let date = || Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    value.parse().ok().map(Duration::from_secs).or_else(date)
}

fn read_netrc() -> Netrc {
    let Some(path) = Netrc::get_file() else { return Netrc::default() };
    // A parse error quotes the file, which holds passwords.
    text::read(&path).ok().and_then(|file| file.parse().ok()).unwrap_or_else(|| {
        ui::warn(format_args!("{} is not a readable netrc file, so it is ignored", path.display()));
        Netrc::default()
    })
}
