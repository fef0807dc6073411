//! The socket of a process that whoever needs it first starts: the hub, or a session's resident guard.

use std::fs::File;
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::error::Error;

/// A process that was started may have yielded to another, which was just ending.
const START_AGAIN: Duration = Duration::from_millis(500);

/// The listener, and a lock to keep while it serves. `None` if another process serves this socket.
pub(crate) fn claim(socket: &Path) -> Result<Option<(UnixListener, File)>, Error> {
    let lock = File::create(socket.with_extension("lock")).map_err(Error::at(socket))?;
    if lock.try_lock().is_err() {
        return Ok(None);
    }
    let _ = std::fs::remove_file(socket);
    Ok(Some((UnixListener::bind(socket).map_err(Error::at(socket))?, lock)))
}

/// Calls `start` if nobody listens, and waits so long for that process.
pub(crate) fn connect_or_start(
    socket: &Path,
    timeout: Duration,
    start: impl Fn() -> io::Result<()>,
) -> io::Result<UnixStream> {
    let started = Instant::now();
    let mut last_start: Option<Instant> = None;
    loop {
        match UnixStream::connect(socket) {
            Err(_) if started.elapsed() < timeout => {}
            other => return other,
        }
        if last_start.is_none_or(|at| at.elapsed() > START_AGAIN) {
            start()?;
            last_start = Some(Instant::now());
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
