//! Writes one HTTP response, whole or in pieces.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Mutex;

use rustix::net::{RecvFlags, recv};

use crate::lock;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Fresh,
    Streaming,
    Done,
    Broken,
}

pub(crate) struct Responder {
    stream: TcpStream,
    stage: Mutex<Stage>,
}

impl Responder {
    pub(super) fn new(stream: TcpStream) -> Self {
        Self { stream, stage: Mutex::new(Stage::Fresh) }
    }

    /// Writes only if the response has got as far as `from`, and says whether it did.
    fn write(&self, from: Stage, bytes: &[u8], to: Stage) -> bool {
        let mut stage = lock(&self.stage);
        let is_due = *stage == from;
        if is_due {
            *stage = if (&self.stream).write_all(bytes).is_ok() { to } else { Stage::Broken };
        }
        is_due && *stage == to
    }

    pub fn whole(&self, status: u16, headers: &[(String, String)], body: &[u8]) {
        self.write(
            Stage::Fresh,
            &[head(status, headers, &format!("content-length: {}", body.len())).as_bytes(), body].concat(),
            Stage::Done,
        );
    }

    pub fn begin(&self, status: u16, headers: &[(String, String)]) {
        self.write(
            Stage::Fresh,
            head(status, headers, "transfer-encoding: chunked").as_bytes(),
            Stage::Streaming,
        );
    }

    pub fn has_begun(&self) -> bool {
        *lock(&self.stage) == Stage::Streaming
    }

    pub fn piece(&self, bytes: &[u8]) -> Result<(), String> {
        let is_sent = bytes.is_empty()
            || self.write(
                Stage::Streaming,
                &[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat(),
                Stage::Streaming,
            );
        is_sent.then_some(()).ok_or_else(|| "the client has gone".to_owned())
    }

    /// A client cancels a request by closing its connection.
    pub fn is_gone(&self) -> bool {
        let peeked = recv(&self.stream, &mut [0_u8][..], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        matches!(peeked, Ok((0, _)) | Err(rustix::io::Errno::CONNRESET))
    }

    /// Returns whether the connection can take another request.
    pub(super) fn end(&self) -> bool {
        self.write(Stage::Streaming, b"0\r\n\r\n", Stage::Done);
        *lock(&self.stage) == Stage::Done
    }
}

fn head(status: u16, headers: &[(String, String)], framing: &str) -> String {
    let lines: String = headers
        .iter()
        .filter(|(name, _)| !super::is_own_header(name))
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    format!("HTTP/1.1 {status} {}\r\n{lines}{framing}\r\n\r\n", if status < 300 { "OK" } else { "Other" })
}
