//! The socket over which we tell init what to do. No secret in that shows in a process list.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::identity::Identity;
use crate::limits::Limits;

/// Init answers at once, unless the target has found a way to hold it up.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DESCRIPTORS: usize = 2;
const MAX_MESSAGE_BYTES: u32 = 16 << 20;

/// How init is to confine itself, which is the first message.
#[derive(Serialize, Deserialize)]
pub(crate) struct InitConfig {
    pub working_folder: PathBuf,
    pub identity: Identity,
    pub limits: Limits,
    pub is_observed: bool,
}

/// A command with its whole environment.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Program {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// What init is asked to start or make.
#[derive(Serialize, Deserialize)]
pub(crate) enum InitRequest {
    /// Comes with its standard input and output, or else takes over init's. It gets no answer:
    /// if the server cannot be run, init says why in the log and exits.
    Server(Program),
    /// Comes with a pipe for all its output.
    Step(Program),
    /// Is answered with a TCP socket that is not connected.
    Socket { ipv6: bool },
}

/// Success, or an errno.
pub(crate) type Answer = Result<(), i32>;

/// Our end of the socket. Once an exchange has failed half-way, it stays closed.
pub(crate) struct Control(Mutex<Option<UnixStream>>);

impl Control {
    pub fn open(stream: UnixStream, config: &InitConfig) -> io::Result<Self> {
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        send(&stream, config, &[])?;
        Ok(Self(Mutex::new(Some(stream))))
    }

    pub fn tell(&self, request: &InitRequest, lent: &[BorrowedFd]) -> io::Result<()> {
        self.exchange(|stream| send(stream, request, lent))
    }

    pub fn ask(&self, request: &InitRequest, lent: &[BorrowedFd]) -> io::Result<Vec<OwnedFd>> {
        let (answer, given) =
            self.exchange(|stream| send(stream, request, lent).and_then(|()| receive::<Answer>(stream)))?;
        answer.map(|()| given).map_err(io::Error::from_raw_os_error)
    }

    fn exchange<T>(&self, talk: impl FnOnce(&UnixStream) -> io::Result<T>) -> io::Result<T> {
        let mut slot = self.0.lock();
        let stream = slot.take().ok_or_else(|| io::Error::other("the sandbox no longer answers"))?;
        let result = talk(&stream)?;
        *slot = Some(stream);
        Ok(result)
    }
}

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
