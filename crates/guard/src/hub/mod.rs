//! The guards of one user share what they see through a hub: a small process behind a private socket.
//! The first guard that needs it starts it, and it ends when it has nothing left to keep.

mod server;

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::server::serve_hub;
use crate::guard::Options;
use crate::lock;
use crate::provenance::{Attempt, Opinion, Reply};

const PATIENCE: Duration = Duration::from_secs(5);
const HEARTBEAT: Duration = Duration::from_millis(500);
/// What a guard keeps, to tell a new hub after the old one died.
const MOST_KEPT_BYTES: usize = 1 << 20;

/// One a line. A connection starts by joining a conversation.
#[derive(Serialize, Deserialize)]
enum Note {
    Join(String),
    User(String),
    Reply(Reply),
    /// It is answered with an [`Opinion`].
    Consider(Attempt, Value),
}

pub(crate) struct Hub {
    pub conversation: String,
    socket: PathBuf,
    command: Vec<std::ffi::OsString>,
    link: Mutex<Link>,
}

#[derive(Default)]
struct Link {
    stream: Option<BufReader<UnixStream>>,
    kept: VecDeque<Vec<u8>>,
    kept_bytes: usize,
    failed_at: Option<Instant>,
}

impl Hub {
    pub fn new(options: &Options) -> Arc<Self> {
        // Not under a folder that a variable names: clients pass on only some variables, and a socket's path must be short.
        let name =
            format!("guard-1-{:.16}.sock", crate::digest(options.state.as_os_str().as_encoded_bytes()));
        let socket =
            Path::new("/tmp").join(format!("toolcanary-{}", rustix::process::geteuid().as_raw())).join(name);
        let conversation = options.conversation.clone().unwrap_or_else(crate::processes::client_name);
        let hub = Arc::new(Self {
            conversation,
            socket,
            command: options.hub_command.clone(),
            link: Mutex::default(),
        });
        let watched = Arc::downgrade(&hub);
        // A guard that is idle has to tell a new hub too, or the others would not know what it has seen.
        std::thread::spawn(move || {
            while let Some(hub) = watched.upgrade() {
                let mut link = lock(&hub.link);
                if !link.kept.is_empty() {
                    let _ = hub.send(&mut link, b"\n");
                }
                drop(link);
                drop(hub);
                std::thread::sleep(HEARTBEAT);
            }
        });
        hub
    }

    pub fn hear_user(&self, text: String) {
        self.tell(&Note::User(text));
    }

    /// Comes before the agent sees the reply, so that no guard is asked about it first.
    pub fn hear_reply(&self, reply: Reply) {
        self.tell(&Note::Reply(reply));
    }

    fn tell(&self, note: &Note) {
        let (line, mut link) = (line_of(note), lock(&self.link));
        if link.failed_at.is_none_or(|at| at.elapsed() > PATIENCE) {
            let _ = self.send(&mut link, &line);
        }
        link.kept_bytes += line.len();
        link.kept.push_back(line);
        while link.kept_bytes > MOST_KEPT_BYTES && link.kept.len() > 1 {
            link.kept_bytes -= link.kept.pop_front().map_or(0, |old| old.len());
        }
    }

    /// An error names the remedy.
    pub fn consider(&self, attempt: &Attempt, arguments: &Value) -> Result<Opinion, String> {
        let (line, mut link) =
            (line_of(&Note::Consider(attempt.clone(), arguments.clone())), lock(&self.link));
        let mut ask = || {
            self.send(&mut link, &line)?;
            let mut answer = String::new();
            let read = link.stream.as_mut().map(|stream| stream.read_line(&mut answer)).transpose();
            read.and_then(|_| Ok(serde_json::from_str(&answer)?)).inspect_err(|_| link.stream = None)
        };
        ask().or_else(|_| ask()).map_err(|error: io::Error| {
            format!("the guard cannot tell where the call's values came from, since {} does not answer ({error}). See that its folder is yours alone and can be written; the guard needs no restart", self.socket.display())
        })
    }

    fn send(&self, link: &mut Link, line: &[u8]) -> io::Result<()> {
        if link.stream.as_mut().is_some_and(|stream| stream.get_mut().write_all(line).is_ok()) {
            return Ok(());
        }
        link.stream = None;
        let mut stream = self.connect().inspect_err(|_| link.failed_at = Some(Instant::now()))?;
        stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE)))?;
        stream.write_all(&line_of(&Note::Join(self.conversation.clone())))?;
        link.kept.iter().map(Vec::as_slice).chain([line]).try_for_each(|line| stream.write_all(line))?;
        (link.stream, link.failed_at) = (Some(BufReader::new(stream)), None);
        Ok(())
    }

    fn connect(&self) -> io::Result<UnixStream> {
        let folder = self.socket.parent().unwrap_or(&self.socket);
        crate::private_folder(folder)?;
        let about = folder.symlink_metadata()?;
        if !about.is_dir() || about.uid() != rustix::process::geteuid().as_raw() || about.mode() & 0o077 != 0
        {
            return Err(io::Error::other("its folder is open to others"));
        }
        let (started, mut last_start) = (Instant::now(), None::<Instant>);
        loop {
            match UnixStream::connect(&self.socket) {
                Err(_) if started.elapsed() < PATIENCE => {}
                other => return other,
            }
            // One that was started may have yielded to another, which was just ending.
            if last_start.is_none_or(|at| at.elapsed() > HEARTBEAT) {
                self.start()?;
                last_start = Some(Instant::now());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    fn start(&self) -> io::Result<()> {
        let (program, words) = self.command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(words).arg(&self.socket).env_clear().current_dir("/").process_group(0);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        std::thread::spawn(move || child.wait());
        Ok(())
    }
}

fn line_of(note: &Note) -> Vec<u8> {
    let mut line = serde_json::to_vec(note).unwrap_or_default();
    line.push(b'\n');
    line
}
