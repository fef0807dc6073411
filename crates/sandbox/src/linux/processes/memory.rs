//! Reads another process's memory.
#![allow(unsafe_code)]

use std::collections::HashMap;

use super::Tid;

const PAGE: usize = 4096;

pub(crate) fn read_bytes(tid: Tid, address: u64, length: usize) -> Option<Vec<u8>> {
    let mut buffer = vec![0u8; length];
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: length };
    let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: length };
    // SAFETY: `local` describes `buffer`; `remote` is only an address in the other process.
    let read = unsafe { libc::process_vm_readv(tid, &raw const local, 1, &raw const remote, 1, 0) };
    buffer.truncate(usize::try_from(read).ok()?);
    Some(buffer)
}

/// A C string, cut at `limit`. Reads stop at page ends, since the next page may be unmapped.
pub(crate) fn read_string(tid: Tid, address: u64, limit: usize) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    while text.len() < limit {
        let next = address.checked_add(text.len() as u64)?;
        let wanted = (PAGE - next as usize % PAGE).min(text.len() + 256);
        let chunk = read_bytes(tid, next, wanted).filter(|chunk| !chunk.is_empty())?;
        let end = chunk.iter().position(|byte| *byte == 0);
        text.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
        if end.is_some() {
            break;
        }
    }
    Some(text)
}

pub(crate) fn read_word(tid: Tid, address: u64) -> Option<u64> {
    Some(u64::from_ne_bytes(read_bytes(tid, address, 8)?.try_into().ok()?))
}

/// The strings of an array such as `argv`. They mostly lie together, so each page is read once.
pub(crate) fn read_strings(tid: Tid, array: u64, max_count: usize, limit: usize) -> Vec<Vec<u8>> {
    let mut pages = HashMap::new();
    let mut read_while = |mut address: u64, wanted: &dyn Fn(&[u8]) -> bool| {
        let mut bytes = Vec::new();
        while wanted(&bytes) {
            let offset = address as usize % PAGE;
            let page =
                pages.entry(address - offset as u64).or_insert_with_key(|at| read_bytes(tid, *at, PAGE));
            bytes.push(*page.as_ref()?.get(offset)?);
            address = address.checked_add(1)?;
        }
        Some(bytes)
    };
    let string = |index: u64| {
        let pointer = read_while(array.checked_add(index * 8)?, &|bytes| bytes.len() < 8)?;
        let address = std::num::NonZero::new(u64::from_ne_bytes(pointer.try_into().ok()?))?.get();
        let mut text = read_while(address, &|bytes| bytes.last() != Some(&0) && bytes.len() < limit)?;
        text.pop_if(|byte| *byte == 0);
        Some(text)
    };
    (0..max_count as u64).map_while(string).collect()
}
