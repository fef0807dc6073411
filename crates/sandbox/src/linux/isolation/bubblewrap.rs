//! Starts bubblewrap with our init as the sandbox's first process.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeReader, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use tracing::debug;

use super::identity::Identity;
use crate::constants::{HELPER_FLAG, INIT_ROLE, OWN_PROGRAM};
use crate::error::{Doing, Error};
use crate::limits::{Limits, SHARED_MEMORY_BYTES};
use crate::linux::fs::base_files::HOST_NAME;
use crate::linux::fs::layout::{Layout, Mask};
use crate::linux::processes::Tid;
use crate::readings::Pipes;

const SET_UP_TIMEOUT: Duration = Duration::from_secs(30);

/// The machine's `bwrap`, and what its version can do.
pub(crate) struct Bubblewrap {
    program: PathBuf,
    pub version: String,
    /// Before 0.7 a tmpfs cannot be sized, and the watchdog alone caps it.
    pub sizes_tmpfs: bool,
}

/// A sandbox whose init is waiting for its config.
pub(crate) struct Started {
    pub bubblewrap: Child,
    pub init: Tid,
    pub control: UnixStream,
    pub pipes: Pipes,
    pub log: OwnedFd,
}

impl Bubblewrap {
    pub fn find() -> Result<Self, Error> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        // A relative entry would run a `bwrap` from the folder under test.
        let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        let program =
            folders.map(|folder| folder.join("bwrap")).find(|it| it.is_file()).ok_or(Error::NoBubblewrap)?;
        let ask = |flag: &str| {
            let output = Command::new(&program).arg(flag).output().doing("run bwrap")?;
            Ok::<_, Error>(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        };
        Ok(Self { version: ask("--version")?, sizes_tmpfs: ask("--help")?.contains("--size"), program })
    }

    /// The sandbox dies with the thread that calls this.
    pub fn start(
        &self,
        layout: &Layout,
        identity: Identity,
        limits: Limits,
        map: BorrowedFd,
    ) -> Result<Started, Error> {
        let pipe = || io::pipe().doing("make a pipe");
        let (control, init_control) = UnixStream::pair().doing("make a socket")?;
        let (stdin, to_target) = pipe()?;
        let (from_target, stdout) = pipe()?;
        let (log, stderr) = pipe()?;
        let (info, info_writer) = pipe()?;
        let (gate, mut gate_opener) = pipe()?;
        for end in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
            identity.hand_over(end).doing("hand over a pipe")?;
        }

        let mut line = CommandLine { command: Command::new(&self.program), lent: Vec::new() };
        line.words(["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"]);
        line.words(["--unshare-cgroup-try", "--die-with-parent", "--new-session", "--as-pid-1"]);
        line.words(["--hostname", HOST_NAME, "--chdir", "/", "--cap-drop", "ALL"]);
        line.words(["--info-fd"]).lend(info_writer);
        match identity {
            Identity::Mapped(id) => line.words(["--uid", &id.to_string(), "--gid", &id.to_string()]),
            Identity::Dropped(_) => {
                for capability in ["CAP_SETUID", "CAP_SETGID", "CAP_SETPCAP", "CAP_DAC_OVERRIDE"] {
                    line.words(["--cap-add", capability]);
                }
                line.words(["--userns-block-fd"]).lend(gate)
            }
        };
        self.mount(&mut line, layout, limits).doing("prepare its mounts")?;
        line.words(["--"])
            .words(&layout.loader)
            .words([OWN_PROGRAM, HELPER_FLAG, INIT_ROLE])
            .lend(init_control);
        line.command.env_clear().stdin(stdin).stdout(stdout).stderr(stderr);
        let mut bubblewrap = line.spawn(map.as_raw_fd()).doing("run bwrap")?;

        let come_up = || {
            let init = init_process(info)?;
            identity.map_ids(init)?;
            let _ = gate_opener.write_all(b"\n");
            control.set_read_timeout(Some(SET_UP_TIMEOUT))?;
            (&control).read_exact(&mut [0])?;
            io::Result::Ok(init)
        };
        match { come_up }() {
            Ok(init) => {
                let pipes = Pipes { to_target: to_target.into(), from_target: from_target.into() };
                Ok(Started { bubblewrap, init, control, pipes, log: log.into() })
            }
            Err(error) => {
                drop((control, gate_opener));
                Err(explain_failure(&mut bubblewrap, log, &error))
            }
        }
    }

    fn mount(&self, line: &mut CommandLine, layout: &Layout, limits: Limits) -> io::Result<()> {
        let tmpfs = |line: &mut CommandLine, bytes: u64, mode: &str, path: &Path| {
            if self.sizes_tmpfs {
                line.words(["--size", &bytes.to_string()]);
            }
            line.words(["--perms", mode, "--tmpfs"]).words([path]);
        };
        tmpfs(line, limits.disk_bytes, "0755", Path::new("/"));
        line.words(["--proc", "/proc", "--dev", "/dev"]);
        tmpfs(line, SHARED_MEMORY_BYTES, "1777", Path::new("/dev/shm"));
        for private in private_proc_files() {
            line.words(["--ro-bind", "/dev/null"]).words([private]);
        }
        line.words(["--remount-ro", "/proc", "--remount-ro", "/dev"]);
        for (inside, host) in &layout.binds {
            line.words(["--ro-bind-try"]).words([host, inside]);
        }
        for (link, target) in &layout.links {
            line.words(["--symlink"]).words([target, link]);
        }
        for (path, mask) in &layout.masks {
            match mask {
                Mask::Content(bytes) => {
                    line.words(["--perms", "0644", "--ro-bind-data"]).lend(in_memory(bytes)?)
                }
                Mask::Unreachable => line.words(["--ro-bind", "/dev/null"]),
                Mask::EmptyFolder => {
                    tmpfs(line, 4096, "0755", path);
                    line.words(["--remount-ro"])
                }
            }
            .words([path]);
        }
        Ok(())
    }
}

/// A command, with the descriptors that it is to inherit.
struct CommandLine {
    command: Command,
    lent: Vec<OwnedFd>,
}

impl CommandLine {
    fn words(&mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.command.args(words);
        self
    }

    /// Passes a descriptor, and its number as the next word.
    fn lend(&mut self, descriptor: impl Into<OwnedFd>) -> &mut Self {
        let descriptor = descriptor.into();
        self.command.arg(descriptor.as_raw_fd().to_string());
        self.lent.push(descriptor);
        self
    }

    #[allow(unsafe_code)]
    fn spawn(mut self, map: RawFd) -> io::Result<Child> {
        let inherited: Vec<RawFd> = self.lent.iter().map(AsRawFd::as_raw_fd).chain([map]).collect();
        let inherit = move || {
            for descriptor in &inherited {
                // SAFETY: the descriptors stay open until `spawn` has returned.
                let descriptor = unsafe { BorrowedFd::borrow_raw(*descriptor) };
                rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::empty())?;
            }
            Ok(())
        };
        // SAFETY: between fork and exec the closure only calls `fcntl`, and allocates nothing.
        // Clearing the flag there keeps the descriptors out of other workers' sandboxes.
        unsafe { self.command.pre_exec(inherit) };
        // In a group of its own, it is not hit by the Ctrl-C that asks us for a report.
        self.command.arg(map.to_string()).process_group(0).spawn()
    }
}

fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(rustix::fs::memfd_create("mask", rustix::fs::MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

/// Files of `/proc` that only root may read, which the capability kept under root would open.
fn private_proc_files() -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    let is_private = |it: std::fs::Metadata| it.permissions().mode() & 0o404 == 0o400;
    files.filter(move |file| file.metadata().is_ok_and(is_private)).map(|file| file.path())
}

fn init_process(info: PipeReader) -> io::Result<Tid> {
    #[derive(serde::Deserialize)]
    struct Info {
        #[serde(rename = "child-pid")]
        child: Tid,
    }
    let mut values = serde_json::Deserializer::from_reader(info).into_iter::<Info>();
    Ok(values.next().ok_or(io::ErrorKind::UnexpectedEof)??.child)
}

fn explain_failure(bubblewrap: &mut Child, mut log: PipeReader, error: &io::Error) -> Error {
    let _ = bubblewrap.kill();
    let _ = bubblewrap.wait();
    let _ = rustix::io::ioctl_fionbio(&log, true);
    let mut said = Vec::new();
    let _ = log.read_to_end(&mut said);
    let said = String::from_utf8_lossy(&said).trim().to_owned();
    debug!(%error, %said, "bubblewrap did not come up");
    Error::Bubblewrap(if said.is_empty() { error.to_string() } else { said })
}
