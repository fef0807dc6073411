//! The map that a sandbox's instrumentation writes and the host reads.
//!
//! After its slots comes the *watch*, which goes the other way: a byte that is 0 or else differs from the last time,
//! and then the texts whose comparisons are wanted, in lower case and each between zero bytes.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

/// One byte for each value of a `u16`.
const SLOTS: usize = 1 << 16;
/// The map is mostly empty, so it is searched by page, then by line, then by byte.
const PAGE: usize = 1024;
const LINE: usize = 32;

const WATCH_BYTES: usize = 4096;

const NAME: &str = "toolcanary-coverage";

static ZEROS: [u8; SLOTS] = [0; SLOTS];

/// The coverage map of one sandbox.
pub(crate) struct Coverage {
    map: File,
    snapshot: Vec<u8>,
    watches: u8,
}

impl Coverage {
    /// Where the instrumentation expects to open the map, inside the sandbox.
    pub(crate) const MAP_PATH: &str = "/.toolcanary/coverage";

    pub(crate) fn new() -> io::Result<Self> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let map = File::from(memfd_create(NAME, flags)?);
        map.set_len((SLOTS + WATCH_BYTES) as u64)?;
        // `SEAL` keeps the target from sealing the map against our own writes.
        fcntl_add_seals(&map, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok(Self { map, snapshot: vec![0; SLOTS], watches: 0 })
    }

    /// `path` is what `/proc` says of a descriptor. A target can make no memory file of its own.
    pub(crate) fn is_map(path: &Path) -> bool {
        let name = path.to_str().and_then(|path| path.strip_prefix("/memfd:")?.strip_suffix(" (deleted)"));
        name == Some(NAME)
    }

    pub(crate) fn descriptor(&self) -> BorrowedFd<'_> {
        self.map.as_fd()
    }

    /// With no texts, the watch is off. Those that do not fit are left out.
    pub(crate) fn watch(&mut self, texts: &[String]) {
        self.watches = self.watches % u8::MAX + u8::from(!texts.is_empty());
        let mut watch = vec![if texts.is_empty() { 0 } else { self.watches }, 0];
        for text in texts.iter().map(|text| text.to_lowercase()) {
            if watch.len() + text.len() < WATCH_BYTES {
                watch.extend(text.bytes().chain([0]));
            }
        }
        watch.resize(WATCH_BYTES, 0);
        // At worst no comparison is reported.
        let _ = self.map.write_all_at(&watch, SLOTS as u64);
    }

    /// Returns the slots hit since the last take, in ascending order, and clears them.
    pub(crate) fn take(&mut self) -> Vec<u16> {
        let mut slots = Vec::new();
        if self.map.read_exact_at(&mut self.snapshot, 0).is_err() {
            return slots;
        }
        for (page_start, page) in nonzero_chunks(&self.snapshot, PAGE) {
            for (line_start, line) in nonzero_chunks(page, LINE) {
                let hits = line.iter().enumerate().filter(|(_, byte)| **byte != 0);
                slots.extend(hits.map(|(index, _)| (page_start + line_start + index) as u16));
            }
        }
        if let (Some(&first), Some(&last)) = (slots.first(), slots.last()) {
            let zeros = &ZEROS[first.into()..=last.into()];
            // At worst the same slots are reported again, which loses nothing.
            let _ = self.map.write_all_at(zeros, first.into());
        }
        slots
    }
}

fn nonzero_chunks(bytes: &[u8], size: usize) -> impl Iterator<Item = (usize, &[u8])> {
    (0..).step_by(size).zip(bytes.chunks(size)).filter(|(_, chunk)| **chunk != ZEROS[..chunk.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn take_lists_hits_in_order_and_clears_them() {
        let mut coverage = Coverage::new().unwrap();
        for slot in [65535, 0, 1024, 1023, 33] {
            coverage.map.write_all_at(&[7], slot).unwrap();
        }
        assert_eq!(coverage.take(), [0, 33, 1023, 1024, 65535]);
        assert!(coverage.take().is_empty());
    }

    #[test]
    fn the_map_cannot_be_resized_or_sealed_further() {
        let coverage = Coverage::new().unwrap();
        assert!(coverage.map.set_len(0).is_err());
        assert!(coverage.map.set_len(SLOTS as u64 * 2).is_err());
        assert!(fcntl_add_seals(coverage.descriptor(), SealFlags::WRITE).is_err());
    }
}
