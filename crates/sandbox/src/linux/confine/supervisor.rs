//! Takes each call that the filter hands over, and gives it to the part that judges it.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use toolcanary_launch::RUNTIMES;

use super::files::{Grants, real_path};
use super::hosts::Hosts;
use super::notification::{Call, Notifications};
use super::{attributes, sockets};
use crate::confinement::Refusal;

/// Each connection that is being made or relayed has a thread, and up to two of this process's descriptors.
const MAX_CONNECTIONS: usize = 384;

/// What one confined server is allowed.
pub(super) struct Supervisor {
    pub grants: Arc<Grants>,
    pub hosts: Hosts,
    /// The server's `PATH`.
    pub search_path: Vec<PathBuf>,
    pub on_refusal: Box<dyn Fn(Refusal) + Send + Sync>,
}

/// A file that the server has named, held so that it cannot be swapped for another.
pub(super) struct HeldFile {
    pub descriptor: OwnedFd,
    pub path: PathBuf,
}

impl HeldFile {
    /// `flags` add to `O_PATH`.
    pub fn open(call: &Call, folder: u64, path: &Path, flags: OFlags) -> Result<Self> {
        let descriptor = rustix::fs::open(
            call.reach(folder, path),
            flags | OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        call.still_waits()?;
        let mut held = Self { descriptor, path: PathBuf::new() };
        held.path = held.handle().read_link().map_err(|_| Errno::NOENT)?;
        Ok(held)
    }

    /// A path that leads to this very file.
    pub fn handle(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.descriptor.as_raw_fd()).into()
    }
}

impl Supervisor {
    /// It serves on a thread of its own, until the server's processes have ended.
    pub fn start(self, notifications: Notifications) -> io::Result<()> {
        let supervisor = Arc::new(self);
        let serve = move || {
            for call in notifications {
                supervisor.serve(call);
            }
        };
        thread::Builder::new().spawn(serve).map(drop)
    }

    fn serve(self: &Arc<Self>, call: Call) {
        let result = match call.number {
            libc::SYS_connect if Arc::strong_count(self) > MAX_CONNECTIONS => Err(Errno::AGAIN),
            libc::SYS_connect => {
                let supervisor = self.clone();
                let _ = thread::Builder::new().spawn(move || sockets::connect(&supervisor, &call));
                return;
            }
            libc::SYS_socket => sockets::make_datagram_socket(&call),
            libc::SYS_listen => sockets::listen(self, &call),
            libc::SYS_faccessat => self.hear_of_refusal(&call),
            _ => attributes::change(self, &call),
        };
        call.answer(result);
    }

    /// Reports it, and gives the error for the server.
    pub fn refuse(&self, refusal: Refusal) -> Errno {
        (self.on_refusal)(refusal);
        Errno::ACCESS
    }

    /// The server says that the kernel has refused it a path. That is believed where the rules bear it out.
    fn hear_of_refusal(&self, call: &Call) -> Result<()> {
        let [folder, pointer, mode, ..] = call.arguments;
        let asks_to = |right: i32| mode & right as u64 != 0;
        let named = call.path(pointer)?;
        let is_a_bare_program =
            asks_to(libc::X_OK) && !asks_to(libc::W_OK) && named.parent() == Some(Path::new(""));
        let on_path = || self.search_path.iter().map(|it| it.join(&named)).find(|it| it.is_file());
        let path = if is_a_bare_program { on_path() } else { Some(call.reach(folder, &named)) };
        let path = real_path(&path.ok_or(Errno::NOENT)?);
        if asks_to(libc::W_OK) {
            // Python does without its cache, and a shell without a terminal.
            if !self.grants.may_write(&path) && !RUNTIMES.is_bytecode(&path) && path != Path::new("/dev/tty")
            {
                self.refuse(Refusal::Write(if asks_to(libc::X_OK) { path.join("") } else { path }));
            }
        } else if !self.grants.may_read(&path) && path.exists() {
            self.refuse(if self.grants.lie_below(&path) {
                Refusal::Listing(path)
            } else {
                Refusal::Read(path)
            });
        }
        Ok(())
    }
}
