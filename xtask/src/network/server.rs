//! A registry on loopback that fails on purpose. It has one package, `demo`, for each tool.

use anyhow::Result;
use serde_json::json;
use socket2::SockRef;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// What the server does with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Status(u16),
    Reset,
    /// Closes the connection in good order, without a word.
    Close,
    /// Closes it in the middle of the body.
    Truncate,
    /// Says nothing until the client gives up.
    Stall,
}

/// Which of a tool's requests go wrong. Tools report the two in different words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// The first, which asks what the registry has.
    Index,
    /// The one for the package itself, after the index was served.
    Download,
}

/// It serves until the process ends.
pub struct Server {
    pub url: String,
    failing: Request,
    /// One for each failing request in turn. The last is repeated.
    answers: Vec<Answer>,
    answered: AtomicUsize,
}

impl Server {
    pub fn start(failing: Request, answers: &[Answer]) -> Result<Arc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = Arc::new(Self {
            url: format!("http://{}", listener.local_addr()?),
            failing,
            answers: answers.to_vec(),
            answered: AtomicUsize::new(0),
        });

        let shared = Arc::clone(&server);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = Arc::clone(&shared);
                // An error here is a client that hung up, which the case will show.
                std::thread::spawn(move || server.serve(stream));
            }
        });
        Ok(server)
    }

    /// Whether each of its answers was asked for.
    pub fn gave_every_answer(&self) -> bool {
        self.answered.load(Ordering::SeqCst) >= self.answers.len()
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let path = read_request(&stream)?;
        if self.failing == Request::Download
            && let Some((kind, body)) = self.index(&path)
        {
            return respond(stream, 200, kind, &body);
        }

        let turn = self.answered.fetch_add(1, Ordering::SeqCst);
        match self.answers[turn.min(self.answers.len() - 1)] {
            Answer::Status(status) => respond(stream, status, "text/plain", "a word\nor two\n"),
            Answer::Reset => SockRef::from(&stream).set_linger(Some(Duration::ZERO)),
            Answer::Close => Ok(()),
            Answer::Truncate => stream.write_all(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 9999\r\n\r\n{",
            ),
            Answer::Stall => io::copy(&mut stream, &mut io::sink()).map(drop),
        }
    }

    /// The content type and body of an index page.
    fn index(&self, path: &str) -> Option<(&'static str, String)> {
        let url = &self.url;
        let json = |value: serde_json::Value| ("application/json", value.to_string());

        Some(match path {
            // cargo
            "/config.json" => json(json!({ "dl": format!("{url}/download") })),
            "/de/mo/demo" => json(json!({
                "name": "demo", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "0".repeat(64),
            })),
            // npm, pnpm and yarn
            "/demo" => json(json!({
                "name": "demo",
                "dist-tags": { "latest": "1.0.0" },
                "time": { "1.0.0": "2020-01-01T00:00:00Z" },
                "versions": { "1.0.0": {
                    "name": "demo",
                    "version": "1.0.0",
                    "dist": { "tarball": format!("{url}/demo.tgz"), "shasum": "0".repeat(40) },
                } },
            })),
            // pip and uv
            "/demo/" => (
                "text/html",
                r#"<a href="/demo-1.0-py3-none-any.whl">demo</a>"#.to_owned(),
            ),
            // go
            "/example.com/demo/@v/v1.0.0.info" => json(json!({ "Version": "v1.0.0" })),
            "/example.com/demo/@v/v1.0.0.mod" => ("text/plain", "module example.com/demo\n".into()),
            // git
            "/demo.git/info/refs?service=git-upload-pack" => (
                "application/x-git-upload-pack-advertisement",
                "000eversion 2\n000cls-refs\n000afetch\n0000".to_owned(),
            ),
            _ => return None,
        })
    }
}

/// Returns the path. It reads the body too, since closing with bytes unread would be a reset.
fn read_request(stream: &TcpStream) -> io::Result<String> {
    let mut reader = BufReader::new(stream);
    let mut first = String::new();
    reader.read_line(&mut first)?;

    let mut length = 0;
    for header in reader.by_ref().lines() {
        let header = header?.to_ascii_lowercase();
        if header.is_empty() {
            break;
        }
        if let Some(value) = header.strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    io::copy(&mut reader.take(length), &mut io::sink())?;

    Ok(first.split(' ').nth(1).unwrap_or_default().to_owned())
}

fn respond(mut stream: TcpStream, status: u16, kind: &str, body: &str) -> io::Result<()> {
    let length = body.len();
    let response = format!(
        "HTTP/1.1 {status} Status\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\
         Connection: close\r\n\r\n{body}"
    );
    stream.write_all(response.as_bytes())
}
