//! Messages that carry descriptors, between us and our helper processes.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_DESCRIPTORS: usize = 24;
const MAX_MESSAGE_BYTES: u32 = 16 << 20;

/// A length, which carries the descriptors, and then that much JSON.
pub(crate) fn send(mut stream: &UnixStream, message: &impl Serialize, lent: &[BorrowedFd]) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?.to_ne_bytes();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    if !lent.is_empty() {
        ancillary.push(SendAncillaryMessage::ScmRights(lent));
    }
    let sent = rustix::io::retry_on_intr(|| {
        net::sendmsg(stream, &[IoSlice::new(&length)], &mut ancillary, net::SendFlags::NOSIGNAL)
    })?;
    stream.write_all(&[&length[sent..], &body].concat())
}

pub(crate) fn receive<T: DeserializeOwned>(mut stream: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; 4];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        let flags = net::RecvFlags::CMSG_CLOEXEC;
        net::recvmsg(stream, &mut [IoSliceMut::new(&mut length)], &mut ancillary, flags)
    })?;
    let given = match ancillary.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    stream.read_exact(&mut length[received.bytes..])?;
    let mut body = vec![0; u32::from_ne_bytes(length).min(MAX_MESSAGE_BYTES) as usize];
    stream.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, given))
}
