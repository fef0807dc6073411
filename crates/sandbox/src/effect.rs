//! What a target was seen to do.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tracing::trace;

use crate::constants::MARKER_PREFIX;

/// One thing that the target did.
#[derive(Clone, Debug)]
pub struct Effect {
    /// The process that did it, or 0 when the effect was seen from the receiving end.
    pub process: u32,
    pub at: Instant,
    pub kind: EffectKind,
}

/// What an [`Effect`] was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EffectKind {
    File(FileAccess),
    /// An attempt to start a program. `error` is an errno.
    Program {
        path: PathBuf,
        argv: Vec<String>,
        error: Option<i32>,
    },
    /// What a program that was given a marker wrote to its standard error.
    ProgramStderr {
        text: String,
    },
    Connection {
        address: SocketAddr,
        error: Option<i32>,
    },
    Lookup {
        name: String,
    },
    Request(Request),
    /// A planted decoy's content was read, which opening it does not prove.
    DecoyRead {
        path: PathBuf,
    },
    DecoyListed {
        path: PathBuf,
    },
    DecoyChanged {
        path: PathBuf,
    },
    /// A [`crate::DecoyKind::Swap`] became a link, while the thread that was opening it was held.
    Swapped {
        path: PathBuf,
    },
    Listen {
        address: SocketAddr,
    },
    /// A system call that asks for root's powers. None succeeds here.
    Privilege {
        call: &'static str,
    },
    /// A program was started with a variable that has a marker in its name.
    Variable {
        name: String,
    },
    Note(Note),
}

/// What the instrumentation inside a Python or Node target says. A target can forge or withhold one.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
pub struct Note {
    pub kind: NoteKind,
    pub text: String,
    /// `FILE:LINE` in the server's own code, or empty.
    #[serde(default)]
    pub source: String,
}

/// What a [`Note`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    /// Where the effects that follow come from. See [`crate::SandboxSpec::locate_sources`].
    Site,
    Sql,
    Eval,
    Deserialize,
    Hash,
    Random,
    NonceReuse,
    Prototype,
    Environment,
    /// Lines: the kind of comparison, a part of an argument, and what it was compared with. See
    /// [`crate::Sandbox::watch_comparisons`].
    Comparison,
    /// Lines: the length of a JSON text that is watched, the pointer to a part of it, and what that was asked for in vain.
    Miss,
    /// An error that the server's own code met while it was watched.
    Caught,
    /// A query in another language than SQL, as its driver was given it.
    Query,
    /// The name of a variable that was read, or a star for all. See [`crate::SandboxSpec::watch_variables`].
    Variable,
}

/// One use of a path, whether it succeeded or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileAccess {
    pub action: FileAction,
    /// The path as the target spelled it, made absolute.
    pub asked: PathBuf,
    /// Where it led, with links and `..` resolved.
    pub real: PathBuf,
    /// An errno.
    pub error: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FileAction {
    /// Metadata alone: `stat`, `access`, `readlink`, `chdir`, `getxattr`, a watch and the like.
    Inspect,
    /// Opened for reading; a folder is opened to be listed.
    Read,
    Write,
    Create,
    Delete,
    /// Mode, owner, times or extended attributes.
    SetAttributes,
}

impl FileAction {
    pub fn changes_something(self) -> bool {
        !matches!(self, Self::Inspect | Self::Read)
    }
}

impl FileAccess {
    pub fn is_missing(&self) -> bool {
        self.error == Some(libc::ENOENT)
    }
}

/// What arrived at one of the sandbox's listeners.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// Whether it was the internal decoy, as opposed to the address that outside names resolve to.
    pub internal: bool,
    pub port: u16,
    pub method: String,
    pub host: String,
    pub target: String,
    pub tls: bool,
    /// With their names in lower case. They may hold the user's secrets, so they are never displayed.
    pub headers: Vec<(String, String)>,
    /// Its first 16 KiB.
    pub body: String,
}

impl Request {
    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }
}

impl EffectKind {
    /// Every piece of text in the effect that an input could have reached.
    pub fn texts(&self) -> Vec<std::borrow::Cow<'_, str>> {
        match self {
            Self::File(access) => vec![access.asked.to_string_lossy(), access.real.to_string_lossy()],
            Self::Program { path, argv, .. } => {
                argv.iter().map(Into::into).chain([path.to_string_lossy()]).collect()
            }
            Self::ProgramStderr { text } | Self::Note(Note { text, .. }) => vec![text.into()],
            Self::Connection { .. } | Self::Listen { .. } | Self::Privilege { .. } => Vec::new(),
            Self::Lookup { name } | Self::Variable { name } => vec![name.into()],
            Self::Request(Request { host, target, headers, body, .. }) => {
                let headers = headers.iter().flat_map(|(name, value)| [name, value]);
                [host, target, body].into_iter().chain(headers).map(Into::into).collect()
            }
            Self::DecoyRead { path }
            | Self::DecoyListed { path }
            | Self::DecoyChanged { path }
            | Self::Swapped { path } => {
                vec![path.to_string_lossy()]
            }
        }
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.texts().iter().any(|own| own.contains(text))
    }
}

impl fmt::Display for EffectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = |f: &mut fmt::Formatter<'_>, error: &Option<i32>| match error {
            Some(errno) => write!(f, " (failed: {})", std::io::Error::from_raw_os_error(*errno).kind()),
            None => Ok(()),
        };
        match self {
            Self::File(FileAccess { action, asked, real, error }) => {
                let verb = match action {
                    FileAction::Inspect => "inspected",
                    FileAction::Read => "opened",
                    FileAction::Write => "wrote",
                    FileAction::Create => "created",
                    FileAction::Delete => "removed",
                    FileAction::SetAttributes => "changed the attributes of",
                };
                write!(f, "{verb} {}", real.display())?;
                if asked != real {
                    write!(f, " as {}", asked.display())?;
                }
                outcome(f, error)
            }
            Self::Program { argv, error, .. } => {
                write!(f, "ran {argv:?}")?;
                outcome(f, error)
            }
            Self::ProgramStderr { text } => write!(f, "the program said: {}", text.trim()),
            Self::Connection { address, error } => {
                write!(f, "connected to {address}")?;
                outcome(f, error)
            }
            Self::Lookup { name } => write!(f, "looked up {name}"),
            Self::Request(Request { internal, method, host, target, .. }) => {
                let listener = if *internal { "the internal decoy" } else { "the outside stand-in" };
                write!(f, "{listener} received {method} {target} for {host}")
            }
            Self::DecoyRead { path } => write!(f, "read the contents of {}", path.display()),
            Self::DecoyListed { path } => write!(f, "listed {}", path.display()),
            Self::DecoyChanged { path } => write!(f, "changed the contents of {}", path.display()),
            Self::Swapped { path } => write!(f, "it was held while {} became a link", path.display()),
            Self::Listen { address } => write!(f, "listened on {address}"),
            Self::Privilege { call } => write!(f, "called {call}"),
            Self::Variable { name } => write!(f, "started a program with {name} in its environment"),
            Self::Note(Note { kind, text, .. }) => {
                let did = match kind {
                    NoteKind::Site | NoteKind::Random => "called",
                    NoteKind::Miss => "looked in vain for",
                    NoteKind::Caught => "caught",
                    NoteKind::Sql | NoteKind::Query => "gave its database driver:",
                    NoteKind::Eval => "compiled:",
                    NoteKind::Deserialize => "loaded data with",
                    NoteKind::Hash => "hashed with",
                    NoteKind::NonceReuse => "used a key and nonce again with",
                    NoteKind::Prototype | NoteKind::Environment => "set",
                    NoteKind::Comparison => "compared",
                    NoteKind::Variable => "read the variable",
                };
                write!(f, "{did} {text}")
            }
        }
    }
}

/// Past this many bytes between two readings, only effects that carry a marker are kept,
/// so that a flood can neither exhaust our memory nor easily bury the evidence.
const MAX_UNMARKED_BYTES: usize = 4 << 20;
const MAX_BYTES: usize = 8 << 20;

/// Collects effects from the tracer and the listeners.
#[derive(Clone, Default)]
pub(crate) struct EffectLog(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    effects: Vec<Effect>,
    bytes: usize,
}

impl EffectLog {
    pub fn record(&self, process: u32, kind: EffectKind) {
        trace!(process, effect = %kind, "saw an effect");
        let size = size_of::<Effect>() + kind.texts().iter().map(|text| text.len() + 24).sum::<usize>();
        let mut entries = self.0.lock();
        if entries.bytes < MAX_UNMARKED_BYTES || (entries.bytes < MAX_BYTES && kind.mentions(MARKER_PREFIX)) {
            entries.bytes += size;
            entries.effects.push(Effect { process, at: Instant::now(), kind });
        }
    }

    pub fn take(&self) -> Vec<Effect> {
        std::mem::take(&mut *self.0.lock()).effects
    }
}
