//! HTTP on a bare socket, one request to a connection. A server's library would not let the model
//! reset a connection or leave it hanging.

use anyhow::{Context, Result};
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

pub struct Request {
    pub path: String,
    pub body: Vec<u8>,
}

impl Request {
    /// `None` if the client only opened the connection, as some do to warm it up.
    pub fn read(stream: &mut TcpStream) -> Result<Option<Self>> {
        let mut reader = BufReader::new(stream);
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if reader.read_until(b'\n', &mut head)? == 0 {
                return Ok(None);
            }
        }

        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head)?;
        let path = parsed.path.context("a request without a path")?.to_owned();

        let mut body = Vec::new();
        for header in parsed.headers.iter() {
            if header.name.eq_ignore_ascii_case("content-length") {
                body.resize(str::from_utf8(header.value)?.parse()?, 0);
            }
        }
        reader.read_exact(&mut body)?;
        Ok(Some(Self { path, body }))
    }
}

#[derive(Clone)]
pub enum Response {
    Json {
        status: u16,
        headers: Vec<(&'static str, &'static str)>,
        body: Value,
    },
    /// Server-sent events, each named by its `type` if it has one.
    Events(Vec<Value>),
    Reset,
    Hang,
}

impl Response {
    pub fn json(status: u16, body: Value) -> Self {
        Self::Json {
            status,
            headers: Vec::new(),
            body,
        }
    }

    pub fn send(self, mut stream: TcpStream) -> Result<()> {
        match self {
            Self::Json {
                status,
                mut headers,
                body,
            } => {
                headers.push(("content-type", "application/json"));
                write(&mut stream, status, &headers, &body.to_string())
            }
            Self::Events(events) => {
                let mut body = String::new();
                for event in events {
                    if let Some(name) = event["type"].as_str() {
                        body += &format!("event: {name}\n");
                    }
                    body += &format!("data: {event}\n\n");
                }
                let headers = [("content-type", "text/event-stream")];
                write(&mut stream, 200, &headers, &body)
            }
            // Closing a socket that may not linger sends a reset.
            Self::Reset => Ok(socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO))?),
            Self::Hang => {
                // The client's end, orderly or not, is what this waits for.
                let _ = std::io::copy(&mut stream, &mut std::io::sink());
                Ok(())
            }
        }
    }
}

fn write(stream: &mut TcpStream, status: u16, headers: &[(&str, &str)], body: &str) -> Result<()> {
    let mut text = format!("HTTP/1.1 {status} \r\nconnection: close\r\n");
    for (name, value) in headers {
        text += &format!("{name}: {value}\r\n");
    }
    text += &format!("content-length: {}\r\n\r\n{body}", body.len());
    Ok(stream.write_all(text.as_bytes())?)
}
