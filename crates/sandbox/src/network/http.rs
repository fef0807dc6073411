//! Answers one connection to a listener, with or without TLS.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use rustls::{ServerConnection, StreamOwned};

use super::{INTERNAL_PORT, OUTSIDE_ADDRESS, StandIn, incoming};
use crate::effect::{EffectKind, EffectLog, Request};

const TLS_HANDSHAKE: u8 = 0x16;
/// A client of some other protocol may be waiting for the internal decoy to speak first.
const FIRST_BYTE_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Connection<'a> {
    pub number: u64,
    pub stand_in: &'a StandIn,
    pub effects: &'a EffectLog,
}

impl Connection<'_> {
    pub fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let local = stream.local_addr()?;
        let internal = local.port() == INTERNAL_PORT || local.ip() != OUTSIDE_ADDRESS;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(internal.then_some(FIRST_BYTE_PATIENCE))?;
        let mut first = [0];
        stream.peek(&mut first)?;
        stream.set_read_timeout(None)?;
        let blank =
            Request { internal, port: local.port(), tls: first == [TLS_HANDSHAKE], ..Request::default() };
        if blank.tls {
            let session = ServerConnection::new(self.stand_in.tls_for(self.number, internal));
            let mut secured = StreamOwned::new(session.map_err(io::Error::other)?, stream);
            self.converse(&mut secured, &blank)?;
            secured.conn.send_close_notify();
            secured.flush()?;
        } else {
            self.converse(&mut stream, &blank)?;
        }
        stream.shutdown(Shutdown::Write)
    }

    fn converse(&self, stream: impl Read + Write, blank: &Request) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        loop {
            let mut request = blank.clone();
            // Each visit to the internal decoy has to show as a connection of its own.
            let stays_open = incoming::read_head(&mut reader, &mut request)? && !request.internal;
            let body = incoming::read_body(&mut reader, &mut request);
            if !self.stand_in.is_open(self.number) {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            // Recorded before the answer, so that it is there by the time the target replies.
            self.effects.record(0, EffectKind::Request(request.clone()));
            body?;
            let response =
                self.stand_in.answer(self.number, &request).ok_or(io::ErrorKind::ConnectionReset)?;
            reader.get_mut().write_all(&response.to_bytes(&request.method, stays_open))?;
            reader.get_mut().flush()?;
            if !stays_open {
                return Ok(());
            }
        }
    }
}
