//! Messages as lines over a server's standard input and output.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use serde_json::Value;

use crate::error::Error;
use crate::limits::{MAX_BACKLOG_BYTES, MAX_MESSAGE_BYTES};
use crate::reader::Reader;
use crate::transport::{Incoming, Transport, Violations};

/// The most that a pipe holds under Linux's default limits, so that one read empties it.
const READ_BYTES: usize = 1 << 20;

/// The stdio transport. The process must ignore `SIGPIPE`, as Rust programs do by default.
pub struct StdioTransport {
    /// `None` once the server has closed its input.
    to_server: Option<OwnedFd>,
    /// `None` once the server has closed its output.
    from_server: Option<OwnedFd>,
    outbox: Outbox,
    reader: Reader,
    buffer: Vec<u8>,
}

impl StdioTransport {
    /// Takes our ends of the server's standard input and output, and makes them non-blocking.
    pub fn new(to_server: OwnedFd, from_server: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&to_server, true)?;
        rustix::io::ioctl_fionbio(&from_server, true)?;
        Ok(Self {
            to_server: Some(to_server),
            from_server: Some(from_server),
            outbox: Outbox::default(),
            reader: Reader::new(MAX_MESSAGE_BYTES),
            buffer: Vec::with_capacity(READ_BYTES),
        })
    }

    /// Writes as much as the server will take now.
    fn flush(&mut self) -> io::Result<()> {
        while let (Some(to_server), Some(bytes)) = (&self.to_server, self.outbox.next_bytes()) {
            match rustix::io::write(to_server, bytes) {
                Ok(0) | Err(Errno::AGAIN | Errno::INTR) => break,
                Ok(count) => self.outbox.advance(count),
                // Not yet an error: the server's last words may still be waiting to be read.
                Err(Errno::PIPE | Errno::CONNRESET) => self.to_server = None,
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }

    fn wait_until_ready(&self, wait: Duration) -> io::Result<()> {
        let (Some(to_server), Some(from_server)) = (&self.to_server, &self.from_server) else {
            return Ok(());
        };
        let mut watched = [PollFd::new(from_server, PollFlags::IN), PollFd::new(to_server, PollFlags::OUT)];
        let count = if self.outbox.next_bytes().is_some() { 2 } else { 1 };
        match poll(&mut watched[..count], Timespec::try_from(wait).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }
}

impl Transport for StdioTransport {
    fn send(&mut self, message: &Value) -> Result<(), Error> {
        self.send_raw(&serde_json::to_vec(message).map_err(io::Error::from)?)
    }

    fn send_raw(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if self.to_server.is_none() {
            // `receive` reports the closed connection, after whatever is left to read.
            return Ok(());
        }
        if self.outbox.backlog() > MAX_BACKLOG_BYTES {
            return Err(Error::NotReading);
        }
        if bytes.len() > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge { limit: MAX_MESSAGE_BYTES });
        }
        self.outbox.push([bytes, b"\n"].concat());
        Ok(self.flush()?)
    }

    fn receive(&mut self, wait: Duration) -> Result<Vec<Incoming>, Error> {
        self.wait_until_ready(wait)?;
        self.flush()?;
        let from_server = self.from_server.as_ref().ok_or(Error::Closed)?;
        self.buffer.clear();
        match rustix::io::read(from_server, spare_capacity(&mut self.buffer)) {
            Ok(0) | Err(Errno::CONNRESET) => {
                self.from_server = None;
                Ok(self.reader.finish())
            }
            Ok(_) => Ok(self.reader.feed(&self.buffer)),
            Err(Errno::AGAIN) if self.to_server.is_none() => Err(Error::Closed),
            Err(Errno::AGAIN | Errno::INTR) => Ok(Vec::new()),
            Err(errno) => Err(Error::Io(errno.into())),
        }
    }

    fn has_unread_input(&self) -> bool {
        // Linux answers for either end of a pipe. Where a system does not, the input counts as read.
        let in_pipe = self.to_server.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok());
        self.outbox.next_bytes().is_some() || in_pipe.is_some_and(|bytes| bytes > 0)
    }

    fn stray_output(&self) -> &str {
        self.reader.stray_output()
    }

    fn take_violations(&mut self) -> Violations {
        std::mem::take(&mut self.reader.violations)
    }

    fn close(&mut self) {
        self.to_server = None;
        self.from_server = None;
        self.reader.finish();
    }
}

/// Lines not yet written. A line once begun is always finished, or the next would be glued to it.
#[derive(Default)]
struct Outbox {
    lines: VecDeque<Vec<u8>>,
    total_bytes: usize,
    written_of_first: usize,
}

impl Outbox {
    fn push(&mut self, line: Vec<u8>) {
        self.total_bytes += line.len();
        self.lines.push_back(line);
    }

    fn next_bytes(&self) -> Option<&[u8]> {
        self.lines.front().map(|line| &line[self.written_of_first..])
    }

    fn advance(&mut self, count: usize) {
        self.written_of_first += count;
        if self.next_bytes().is_some_and(<[u8]>::is_empty) {
            self.lines.pop_front();
            self.total_bytes -= std::mem::take(&mut self.written_of_first);
        }
    }

    fn backlog(&self) -> usize {
        self.total_bytes - self.lines.front().map_or(0, Vec::len)
    }
}
