//! Downloads from servers that misbehave. `mirror` fetches the one small archive of a cut-down lock.

use std::io::Write;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::support::server::{Request, Server, response};
use crate::support::{DEAD_SERVER, Place, Run, project, sha256};

const NAME: &str = "small+1.tar.gz";
static BODY: LazyLock<Vec<u8>> = LazyLock::new(|| (0..100_000_u32).flat_map(u32::to_be_bytes).collect());

struct Download(Place);

impl Download {
    fn new() -> Self {
        let lock = std::fs::read_to_string(project("tests/fixtures/locks/format-1-el7.lock")).unwrap();
        let (head, size, digest) = (lock.split("[[archive]]").next().unwrap(), BODY.len(), sha256(&*BODY));
        let archive =
            format!("name = '{NAME}'\nrole = 'site-sysroot'\nsize = {size}\nsha256 = '{digest}'\nsource = 'site'");
        let place = Place::new();
        place.write("toolchain/forge.lock", format!("{head}[[archive]]\n{archive}\n[files]\n"));
        Self(place)
    }

    fn from(&self, url: &str) -> Command {
        self.0.forge_alone(&format!("mirror toolchain --bare --out folder --timeout 1 --mirror {url}"))
    }

    #[track_caller]
    fn succeeds(&self, command: &mut Command) {
        command.ok();
        assert!(self.0.bytes(&format!("folder/{NAME}")) == *BODY);
        assert_eq!(self.0.names("cache/v1/archives"), [sha256(&*BODY)]);
    }
}

/// Serves `fault` first, and the right answer from then on.
fn recovers_from(fault: impl Fn(&Request, &std::net::TcpStream) -> Vec<u8> + Send + Sync + 'static) -> Vec<Request> {
    let server = Server::start(
        move |request, stream| if request.number == 0 { fault(request, stream) } else { request.answer(&BODY) },
    );
    let download = Download::new();
    download.succeeds(&mut download.from(&server.url));
    server.requests()
}

#[test]
fn a_stall_is_resumed_where_it_stopped() {
    let requests = recovers_from(|request, mut stream| {
        stream.write_all(&request.answer(&BODY)[..200_000]).unwrap();
        std::thread::sleep(Duration::from_secs(20));
        Vec::new()
    });
    assert_eq!(requests[0].path, "/small%2B1.tar.gz");
    assert!(requests[1].range_start().is_some_and(|start| start > 190_000));
}

#[test]
fn a_reset_is_retried() {
    let requests = recovers_from(|request, mut stream| {
        stream.write_all(&request.answer(&BODY)[..200_000]).unwrap();
        rustix::net::sockopt::set_socket_linger(stream, Some(Duration::ZERO)).unwrap();
        Vec::new()
    });
    assert_eq!(requests.len(), 2);
}

#[test]
fn many_cuts_are_survived_while_each_brings_progress() {
    let server = Server::start(|request, _| request.answer(&BODY).into_iter().take(60_000).collect());
    let download = Download::new();
    download.succeeds(&mut download.from(&server.url));
    assert_eq!(server.requests().len(), 7);
}

#[test]
fn an_answer_that_ends_early_without_saying_so_is_resumed() {
    let server = Server::start(|request, _| match request.range_start() {
        None => [b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", &BODY[..1000]].concat(),
        Some(1000) => response(206, "Content-Range: bytes 1000-4999/400000\r\n", &BODY[1000..5000]),
        Some(_) => request.answer(&BODY),
    });
    let download = Download::new();
    download.succeeds(&mut download.from(&server.url));
    let starts: Vec<_> = server.requests().iter().map(Request::range_start).collect();
    assert_eq!(starts, [None, Some(1000), Some(5000)]);
}

#[test]
fn a_server_that_ignores_ranges_starts_again() {
    let server = Server::start(|request, _| {
        response(200, "", &BODY).into_iter().take(if request.number == 0 { 9999 } else { usize::MAX }).collect()
    });
    let download = Download::new();
    download.succeeds(&mut download.from(&server.url));
}

#[test]
fn a_busy_server_gets_the_pause_that_it_asks_for() {
    let start = Instant::now();
    recovers_from(|_, _| response(429, "Retry-After: 2\r\n", b""));
    assert!(start.elapsed() >= Duration::from_secs(2));
}

#[test]
fn server_errors_and_redirects_are_survived() {
    recovers_from(|_, _| response(503, "", b"busy"));
    assert_eq!(recovers_from(|_, _| response(302, "Location: /moved\r\n", b""))[1].path, "/moved");
}

#[test]
fn an_archive_labelled_with_a_content_encoding_is_kept_as_it_is() {
    let requests = recovers_from(|_, _| response(200, "Content-Encoding: gzip\r\n", &BODY));
    assert_eq!((requests.len(), requests[0].header("accept-encoding")), (1, Some("identity")));
}

#[test]
fn each_lasting_fault_is_named_and_the_next_mirror_is_used() {
    let good = Server::start(|request, _| request.answer(&BODY));
    let reversed: Vec<u8> = BODY.iter().rev().copied().collect();
    for (answer, cause) in [
        (response(200, "", b"\n<!DOCTYPE html><title>Sign in</title>"), "a web page"),
        (response(200, "", "\u{feff}<!-- sso -->\n<html>".as_bytes()), "a web page"),
        (response(200, "", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), "Git LFS pointer"),
        (response(200, "", &BODY.repeat(2)), "more than the 400000 bytes"),
        (response(200, "", &BODY[..1000]), "cut short: 1000 of 400000"),
        (response(200, "", &reversed), "checksum mismatch"),
        (response(404, "", b""), "not found"),
        (response(401, "", b""), ".netrc"),
        (response(500, "Retry-After: 0\r\n", b""), "gave up after 4 attempts"),
        (response(429, "Retry-After: 86400\r\n", b""), "a pause of 86400 s"),
        (response(302, "Location: /again\r\n", b""), "redirect"),
    ] {
        let (download, bad) = (Download::new(), Server::start(move |_, _| answer.clone()));
        download.from(&bad.url).refuses(&[NAME, &bad.url, cause]);
        assert!(download.0.names("folder").is_empty() && download.0.names("cache/v1/archives").is_empty(), "{cause}");
        download.succeeds(download.from(&bad.url).args(["--mirror", &good.url]));
    }
    let download = Download::new();
    download.succeeds(download.from(DEAD_SERVER).args(["--mirror", &good.url]));
}

#[test]
fn a_wrong_start_left_by_an_earlier_run_is_discarded() {
    let (download, server) = (Download::new(), Server::start(|request, _| request.answer(&BODY)));
    download.0.write(&format!("cache/v1/archives/{}.part", sha256(&*BODY)), "not the start");
    download.succeeds(&mut download.from(&server.url));
}

#[test]
fn offline_asks_no_server_and_a_proxy_is_used() {
    let (download, server) = (Download::new(), Server::start(|request, _| request.answer(&BODY)));
    download.from(&server.url).arg("--offline").refuses(&["--offline"]);
    assert!(server.requests().is_empty());
    let proxy = [("http_proxy", &*server.url), ("HTTP_PROXY", &server.url), ("no_proxy", ""), ("NO_PROXY", "")];
    download.succeeds(download.from(DEAD_SERVER).envs(proxy));
    assert!(server.requests()[0].path.starts_with(DEAD_SERVER));
}

#[test]
fn netrc_logs_in_and_secrets_go_nowhere_else() {
    let elsewhere = Server::start(|request, _| request.answer(&BODY));
    let moved = format!("Location: {}/file\r\n", elsewhere.url);
    let server = Server::start(move |request, _| match request.header("authorization") {
        Some("Basic bWU6aHVudGVyMg==") => response(302, &moved, b""),
        _ => response(401, "", b""),
    });
    let download = Download::new();
    let with_secrets = server.url.replace("//", "//me:sesame@") + "/conda/t/sesame/channel?key=sesame";
    download.from(&with_secrets).refuses(&["401"]).never_says("sesame");
    download.from("https://me:sesame@[bad").exits(2).never_says("sesame");

    download.0.write("netrc", "machine 127.0.0.1\r\nlogin me\r\npassword hunter2\r\n");
    download.succeeds(download.from(&server.url).env("NETRC", "netrc"));
    assert_eq!(elsewhere.requests()[0].header("authorization"), None);
}
