//! What a server on the real machine is held to, and what it is refused. This folder is plain data.

mod hosts;
mod variables;

use std::io;
use std::path::PathBuf;

use toolcanary_launch::LaunchError;

pub use self::hosts::{BadHost, HostRule, PUBLIC, authority};
pub use self::variables::{is_routine_variable, is_variable_among};

/// All that a confined command may use, beside its own code and the system's folders. Paths are absolute.
#[derive(Clone, Debug, Default)]
pub struct Confinement {
    pub read: Vec<PathBuf>,
    /// These may be read too, and a socket among them may be connected to.
    pub write: Vec<PathBuf>,
    /// Whether a path of `write` that is missing is made. Landlock can allow only what exists.
    pub makes_missing: bool,
    /// These stay closed, even within a folder that is allowed.
    pub closed: Vec<PathBuf>,
    pub hosts: Vec<HostRule>,
    /// The names of the variables that are passed on. A name may end in a star.
    pub variables: Vec<String>,
    /// A folder outside the project, for the packages that `npx` and `uv` commands name. The rest of it is closed.
    pub cache: Option<PathBuf>,
}

/// Something that a confined command tried, and did not get.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Refusal {
    Read(PathBuf),
    /// To list a folder above one that it may read, as loaders do on their way up.
    Listing(PathBuf),
    /// A folder that it tried to make ends in a slash.
    Write(PathBuf),
    /// A socket file.
    Socket(PathBuf),
    /// A name or an address, with its port where a rule would need that.
    Host(String),
    /// The same, for one that leads into the user's own network.
    InternalHost(String),
}

/// Why a command cannot be started in confinement.
#[derive(Debug, thiserror::Error)]
pub enum ConfineError {
    #[error("confinement needs Linux. On macOS, use `toolcanary guard learn --format sandbox-runtime`")]
    NotLinux,
    #[error(
        "confinement needs Landlock from Linux 5.19 or later, and this kernel has none or an older one. If it is \
         newer, add `landlock` to its `lsm=` boot option"
    )]
    NoLandlock,
    #[error(
        "the network filter cannot reach the server's sockets: {0}. It needs kernel.yama.ptrace_scope at 0 or 1, \
         and in Docker --cap-add SYS_PTRACE"
    )]
    NoAccess(#[source] io::Error),
    #[error("it runs in a container, whose engine would do its work outside any confinement")]
    Container,
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error("toolcanary could not {doing}: {source}")]
    System { doing: &'static str, source: io::Error },
}
