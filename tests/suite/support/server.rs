//! An HTTP server on loopback, which does whatever a test tells it.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    pub path: String,
    head: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .filter_map(|line| line.split_once(": "))
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }

    pub fn range_start(&self) -> Option<usize> {
        self.header("range")?.strip_prefix("bytes=")?.strip_suffix('-')?.parse().ok()
    }

    /// The whole, correct answer for a file, honouring a range.
    pub fn answer(&self, file: &[u8]) -> Vec<u8> {
        match self.range_start() {
            Some(start) => response(
                206,
                &format!("Content-Range: bytes {start}-{}/{}\r\n", file.len() - 1, file.len()),
                &file[start..],
            ),
            None => response(200, "", file),
        }
    }
}

pub fn response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n", body.len())
            .as_bytes(),
        body,
    ]
    .concat()
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `respond` returns the bytes to send. It may write some to the stream first.
    pub fn start(respond: impl Fn(&Request, &TcpStream) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, respond) = (Arc::clone(&server.requests), Arc::new(respond));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let head = lines.collect::<Vec<_>>().join("\n");
                let mut requests = requests.lock().unwrap();
                let request =
                    Request { number: requests.len(), path: head.split(' ').nth(1).unwrap_or_default().into(), head };
                requests.push(request.clone());
                let respond = Arc::clone(&respond);
                std::thread::spawn(move || {
                    let bytes = respond(&request, &stream);
                    let _ = stream.write_all(&bytes);
                });
            }
        });
        server
    }

    /// A static web server. Like the vault's, it reads `+` as a space.
    pub fn for_folder(folder: PathBuf) -> Self {
        Self::start(move |request, _| {
            let path = request.path[1..].replace('+', " ");
            let path = percent_encoding::percent_decode_str(&path).decode_utf8_lossy();
            std::fs::read(folder.join(&*path)).map_or_else(|_| response(404, "", b""), |file| request.answer(&file))
        })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
