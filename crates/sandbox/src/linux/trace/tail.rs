//! The end of what a program has written.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use tracing::debug;

const KEPT_BYTES: usize = 8 << 10;
const MAX_LINE_BYTES: usize = 64 << 10;

/// Keeps the last few KiB of an output, and logs each whole line of it.
#[derive(Clone)]
pub(crate) struct LogTail(Arc<Mutex<Buffers>>);

struct Buffers {
    writer: &'static str,
    kept: Vec<u8>,
    /// Held back until it ends, so that a secret which comes in two parts is still redacted.
    line: Vec<u8>,
}

impl LogTail {
    /// `writer` names the program in the log.
    pub fn new(writer: &'static str) -> Self {
        Self(Arc::new(Mutex::new(Buffers { writer, kept: Vec::new(), line: Vec::new() })))
    }

    pub fn append(&self, bytes: &[u8]) {
        let mut buffers = self.0.lock();
        buffers.kept.extend_from_slice(bytes);
        let excess = buffers.kept.len().saturating_sub(KEPT_BYTES);
        buffers.kept.drain(..excess);
        if tracing::enabled!(tracing::Level::DEBUG) {
            for part in bytes.split_inclusive(|byte| *byte == b'\n') {
                buffers.line.extend_from_slice(part);
                if part.ends_with(b"\n") || buffers.line.len() > MAX_LINE_BYTES {
                    buffers.log_line();
                }
            }
        }
    }

    pub fn take(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.0.lock().kept)).into_owned()
    }

    /// Reads a pipe until its writers are gone, which they are when their sandbox is.
    pub fn follow(&self, pipe: OwnedFd) -> io::Result<JoinHandle<()>> {
        rustix::io::ioctl_fionbio(&pipe, false)?;
        let mut tail = self.clone();
        let drain = move || _ = io::copy(&mut File::from(pipe), &mut tail);
        thread::Builder::new().name("drain".to_owned()).spawn(drain)
    }
}

impl Buffers {
    fn log_line(&mut self) {
        if !self.line.trim_ascii().is_empty() {
            debug!(line = %String::from_utf8_lossy(self.line.trim_ascii_end()), "{} output", self.writer);
        }
        self.line.clear();
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        self.log_line();
    }
}

impl Write for LogTail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
