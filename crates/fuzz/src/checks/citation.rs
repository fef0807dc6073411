//! The observations that a verdict rests on.

use std::fmt;
use std::path::PathBuf;

use toolcanary_sandbox::{Change, EffectKind, Exit, FileAction, FileChange, Request};
use toolcanary_text::shorten;

/// How much of a reply a finding quotes: about three lines.
const MAX_QUOTE: usize = 240;

/// One thing that a verdict rests on. Each is shown as a line of the finding's effects.
#[derive(Clone, Debug)]
pub(crate) enum Citation {
    Effect(EffectKind),
    /// A request that is shown without its query, which may hold a secret in any encoding.
    WithoutQuery(EffectKind),
    File {
        path: PathBuf,
        change: Change,
        mode: u32,
    },
    /// How the server's process ended.
    Exit(Exit),
    /// A part of a reply.
    Reply(String),
    /// A line of standard error.
    Log(String),
    /// A measurement or a comparison, in the check's own words.
    Remark(String),
}

impl Citation {
    /// The start of a reply.
    pub(super) fn reply(text: &str) -> Self {
        Self::Reply(shorten(text, MAX_QUOTE))
    }

    pub(super) fn without_query(request: &EffectKind) -> Self {
        Self::WithoutQuery(request.clone())
    }

    /// Whether this is the cited effect, or one that made the cited change to a file.
    pub(super) fn refers_to(&self, effect: &EffectKind) -> bool {
        match (self, effect) {
            (Self::Effect(cited) | Self::WithoutQuery(cited), _) => cited == effect,
            (Self::File { path, change: Change::Removed, .. }, EffectKind::File(access)) => {
                access.action == FileAction::Delete
                    && access.error.is_none()
                    && path.starts_with(&access.real)
            }
            (Self::File { path, .. }, EffectKind::File(access)) => {
                access.action.changes_something() && access.real == *path
            }
            _ => false,
        }
    }

    /// Whether the program's name stands in what the server did or said on this machine.
    pub fn names_program(&self, name: &str) -> bool {
        match self {
            Self::Effect(EffectKind::Request(_)) | Self::WithoutQuery(_) => false,
            Self::Effect(effect) => effect.mentions(name),
            Self::File { path, .. } => path.to_string_lossy().contains(name),
            Self::Reply(text) | Self::Log(text) => text.contains(name),
            Self::Exit(_) | Self::Remark(_) => false,
        }
    }
}

impl From<&EffectKind> for Citation {
    fn from(effect: &EffectKind) -> Self {
        Self::Effect(effect.clone())
    }
}

impl From<&FileChange> for Citation {
    fn from(file: &FileChange) -> Self {
        Self::File { path: file.path.clone(), change: file.change, mode: file.mode }
    }
}

impl From<String> for Citation {
    fn from(remark: String) -> Self {
        Self::Remark(remark)
    }
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WithoutQuery(EffectKind::Request(request)) if request.target.contains('?') => {
                let path = request.target.split('?').next().unwrap_or_default();
                EffectKind::Request(Request { target: format!("{path}?…"), ..request.clone() }).fmt(f)
            }
            Self::Effect(effect) | Self::WithoutQuery(effect) => effect.fmt(f),
            Self::File { path, change, mode } => {
                let did = match change {
                    Change::Removed => return write!(f, "removed {}", path.display()),
                    Change::Appended => "added to",
                    Change::Rewritten => "rewrote",
                    Change::ModeChanged => "changed the mode of",
                    _ => "made",
                };
                write!(f, "{did} {}, with mode {mode:o}", path.display())
            }
            Self::Exit(end) => write!(f, "the server {end}"),
            Self::Reply(text) => write!(f, "the reply: {text:?}"),
            Self::Log(line) => write!(f, "standard error: {line}"),
            Self::Remark(remark) => f.write_str(remark),
        }
    }
}
