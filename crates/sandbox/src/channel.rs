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
    let sent = send_with(stream, &length, lent)?;
    stream.write_all(&[&length[sent..], &body].concat())
}

/// A descriptor alone. This allocates nothing, and so may run between fork and exec.
pub(crate) fn send_descriptor(stream: &UnixStream, lent: BorrowedFd) -> io::Result<()> {
    send_with(stream, &[0], &[lent]).map(drop)
}

fn send_with(stream: &UnixStream, bytes: &[u8], lent: &[BorrowedFd]) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    if !lent.is_empty() {
        ancillary.push(SendAncillaryMessage::ScmRights(lent));
    }
    Ok(rustix::io::retry_on_intr(|| {
        net::sendmsg(stream, &[IoSlice::new(bytes)], &mut ancillary, net::SendFlags::NOSIGNAL)
    })?)
}

pub(crate) fn receive<T: DeserializeOwned>(mut stream: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; 4];
    let (received, given) = receive_with(stream, &mut length)?;
    stream.read_exact(&mut length[received..])?;
    let mut body = vec![0; u32::from_ne_bytes(length).min(MAX_MESSAGE_BYTES) as usize];
    stream.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, given))
}

pub(crate) fn receive_descriptor(stream: &UnixStream) -> io::Result<OwnedFd> {
    receive_with(stream, &mut [0])?.1.pop().ok_or(io::ErrorKind::UnexpectedEof.into())
}

fn receive_with(stream: &UnixStream, bytes: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        net::recvmsg(stream, &mut [IoSliceMut::new(bytes)], &mut ancillary, net::RecvFlags::CMSG_CLOEXEC)
    })?;
    let given = match ancillary.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    Ok((received.bytes, given))
}
