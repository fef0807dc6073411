//! Answers one connection to a listener, with or without TLS.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::time::Duration;

use rustls::{ServerConnection, StreamOwned};
use toolcanary_http::Exchange;
use tracing::debug;

use super::addresses::{INTERNAL_PORT, WEB_PORTS};
use super::stand_in::StandIn;
use crate::effect::{EffectKind, EffectLog, Request};

const TLS_HANDSHAKE: u8 = 0x16;
/// A client of some other protocol may be waiting for us to speak first.
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(1);
/// How much of a body is recorded, and how much is read at all.
const KEPT_BODY_BYTES: usize = 16 << 10;
const MAX_BODY_BYTES: usize = 256 << 20;

/// A connection from the sandbox, under the number that the [`StandIn`] gave it.
pub(super) struct Connection<'a> {
    pub number: u64,
    pub stand_in: &'a StandIn,
    pub effects: &'a EffectLog,
}

impl Connection<'_> {
    pub fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let local = stream.local_addr()?;
        let is_web = WEB_PORTS.contains(&local.port());
        let internal = local.port() == INTERNAL_PORT || is_web && local.ip() == Ipv4Addr::LOCALHOST;
        stream.set_nodelay(true)?;
        let script = self.stand_in.script().filter(|_| !internal);
        if internal || !is_web || script.is_some() {
            stream.set_read_timeout(Some(FIRST_BYTE_TIMEOUT))?;
        }
        let mut first = [0];
        let peeked = stream.peek(&mut first);

        let blank =
            Request { internal, port: local.port(), tls: first == [TLS_HANDSHAKE], ..Request::default() };
        let Some(script) = script else {
            peeked?;
            stream.set_read_timeout(None)?;
            self.open(stream, &blank, None)?;
            return stream.shutdown(Shutdown::Write);
        };
        let served = match peeked {
            Ok(_) => self.open(stream, &blank, Some(&script)),
            Err(_) => self.serve_script(BufReader::new(stream), &blank, &script),
        };
        // A shell that reads the answer writes its errors back, and would die of a closed connection.
        stream.shutdown(Shutdown::Write)?;
        io::copy(&mut stream, &mut io::sink())?;
        served
    }

    fn open(&self, stream: &TcpStream, blank: &Request, script: Option<&str>) -> io::Result<()> {
        if !blank.tls {
            return self.converse(stream, blank, script);
        }
        let session = ServerConnection::new(self.stand_in.tls_for(self.number, blank.internal));
        let mut secured = StreamOwned::new(session.map_err(io::Error::other)?, stream);
        self.converse(&mut secured, blank, script)?;
        secured.conn.send_close_notify();
        secured.flush()
    }

    fn converse(&self, stream: impl Read + Write, blank: &Request, script: Option<&str>) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        if let Some(script) = script
            && !reader.fill_buf().is_ok_and(|start| start.is_empty() || is_http(start))
        {
            return self.serve_script(reader, blank, script);
        }

        while let Some((head, mut exchange)) = Exchange::read_head(&mut reader)? {
            let mut body = Vec::new();
            let body_read = exchange.read_body(&mut reader, MAX_BODY_BYTES, KEPT_BODY_BYTES, &mut body);
            if !self.stand_in.is_open(self.number) {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            // Recorded before the answer, so that it is there by the time the target replies.
            let request = as_effect(head, &body, blank.clone());
            self.effects.record(0, EffectKind::Request(request.clone()));
            body_read?;
            let response =
                self.stand_in.answer(self.number, &request).ok_or(io::ErrorKind::ConnectionReset)?;
            let Request { method, host, target, .. } = &request;
            debug!(%method, %host, %target, status = response.status, "the stand-in answered");
            let mut head = response.head();
            if request.internal {
                // Each visit to the internal decoy has to show as a connection of its own.
                head.headers.push(("Connection".to_owned(), "close".to_owned()));
            }
            exchange.set_reason(response.reason());
            exchange.respond(reader.get_mut(), head, response.sent_body())?;
            if !exchange.leaves_connection_open() {
                break;
            }
        }
        Ok(())
    }

    fn serve_script(
        &self,
        mut reader: BufReader<impl Read + Write>,
        blank: &Request,
        script: &str,
    ) -> io::Result<()> {
        let record = |sent: &[u8]| {
            let body = String::from_utf8_lossy(sent).into_owned();
            self.effects.record(0, EffectKind::Request(Request { body, ..blank.clone() }));
        };
        // Recorded before the script, so that it comes before all that the script sets off.
        record(reader.buffer());
        let written = reader.get_mut().write_all(script.as_bytes()).and_then(|()| reader.get_mut().flush());
        let mut sent = Vec::new();
        // The read ends with an error once the other side has fallen silent.
        let _ = reader.take(KEPT_BODY_BYTES as u64).read_to_end(&mut sent);
        record(&sent);
        written
    }
}

fn is_http(start: &[u8]) -> bool {
    toolcanary_text::pattern!(r"^[A-Z]+ (/|http)").is_match(&String::from_utf8_lossy(start))
}

/// The request as it is recorded. `blank` says where it arrived.
pub(crate) fn as_effect(head: toolcanary_http::Request, body: &[u8], blank: Request) -> Request {
    let mut body = String::from_utf8_lossy(body).into_owned();
    body.truncate(body.floor_char_boundary(KEPT_BODY_BYTES));
    let host = head.header("host").unwrap_or_default().to_lowercase();
    Request { method: head.method, target: head.target, headers: head.headers, host, body, ..blank }
}
