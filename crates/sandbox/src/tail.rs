//! The end of what a program has written.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use crate::lock;

const KEPT_BYTES: usize = 8 << 10;

#[derive(Clone, Default)]
pub(crate) struct Tail(Arc<Mutex<Vec<u8>>>);

impl Tail {
    pub fn append(&self, bytes: &[u8]) {
        let mut tail = lock(&self.0);
        tail.extend_from_slice(bytes);
        let excess = tail.len().saturating_sub(KEPT_BYTES);
        tail.drain(..excess);
    }

    pub fn take(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *lock(&self.0))).into_owned()
    }

    /// Reads a pipe until its writers are gone, which they are when their sandbox is.
    pub fn follow(&self, pipe: OwnedFd) -> io::Result<JoinHandle<()>> {
        rustix::io::ioctl_fionbio(&pipe, false)?;
        let mut tail = self.clone();
        let drain = move || drop(io::copy(&mut File::from(pipe), &mut tail));
        thread::Builder::new().name("drain".to_owned()).spawn(drain)
    }
}

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
