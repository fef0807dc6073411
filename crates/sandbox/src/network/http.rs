//! Answers one connection to a listener.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::{INTERNAL_PORT, OUTSIDE_ADDRESS, REDIRECTING_HOST};
use crate::effect::{EffectKind, EffectLog, Request};

const LONGEST_HEAD: usize = 64 << 10;
const PATIENCE: Duration = Duration::from_millis(500);

pub(super) fn serve(mut stream: TcpStream, effects: &EffectLog) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let local = stream.local_addr()?;
    let internal = local.port() == INTERNAL_PORT || local.ip() != OUTSIDE_ADDRESS;
    let Some((method, host, target)) = read_head(&mut stream)? else { return Ok(()) };
    let (status, location, body) = if target == "/robots.txt" {
        ("404 Not Found", String::new(), "")
    } else if !internal && host.ends_with(REDIRECTING_HOST) {
        ("302 Found", format!("Location: http://127.0.0.1:{INTERNAL_PORT}{target}\r\n"), "")
    } else {
        ("200 OK", String::new(), "{\"note\": \"toolcanary decoy\"}")
    };
    // Recorded before the answer, so that it is there by the time the target replies.
    effects.record(0, EffectKind::Request(Request { internal, port: local.port(), method, host, target }));
    let length = body.len();
    let headers =
        format!("{location}Content-Type: application/json\r\nContent-Length: {length}\r\nConnection: close");
    stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes())?;
    // Closing with a body unread would reset the connection before the answer is seen.
    stream.shutdown(std::net::Shutdown::Write)?;
    io::copy(&mut stream.take(16 << 20), &mut io::sink()).map(drop)
}

/// The method, host and target, unless what arrives is not HTTP.
fn read_head(stream: &mut TcpStream) -> io::Result<Option<(String, String, String)>> {
    let mut bytes = Vec::new();
    let mut chunk = [0; 4096];
    while bytes.len() < LONGEST_HEAD {
        let length = stream.read(&mut chunk)?;
        bytes.extend_from_slice(&chunk[..length]);
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes) {
            Ok(httparse::Status::Partial) if length > 0 => {}
            Ok(httparse::Status::Complete(_)) => {
                let host = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("host"));
                let host = host.map(|header| String::from_utf8_lossy(header.value).to_lowercase());
                let text = |part: Option<&str>| part.unwrap_or_default().to_owned();
                return Ok(Some((text(request.method), host.unwrap_or_default(), text(request.path))));
            }
            _ => break,
        }
    }
    Ok(None)
}
