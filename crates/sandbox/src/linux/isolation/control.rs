//! The socket over which we tell init what to do. No secret in that shows in a process list.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::identity::Identity;
use crate::channel::{receive, send};
use crate::limits::Limits;

/// Init answers at once, unless the target has found a way to hold it up.
const TIMEOUT: Duration = Duration::from_secs(10);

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
    /// Where it starts, if not in the working folder.
    pub folder: Option<PathBuf>,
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
