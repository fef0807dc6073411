//! What nearly every check uses.

pub(super) use toolcanary_contract::{Capability, Role};
pub(super) use toolcanary_report::Severity::{Critical, High, Info, Low, Medium};
pub(super) use toolcanary_report::{CheckInfo, Evidence};
pub(super) use toolcanary_sandbox::{Change, Decoy, DecoyKind, EffectKind, FileAction, FileChange, NoteKind};
pub(super) use toolcanary_text::{name_words, pattern, shorten};

pub(super) use super::case::Case;
pub(super) use super::check::Check;
pub(super) use super::citation::Citation;
pub(super) use super::verdict::Verdict;
pub(super) use crate::generate::{Clue, Family, Payload, Priority, Site, text};
pub(super) use crate::observation::Measurement;
pub(super) use crate::observation::sink::Sink;

/// The usual values of [`CheckInfo::sees`].
pub(super) const ANY_RUNTIME: &str = "Any, since it is seen from outside.";
pub(super) const INSTRUMENTED: &str = "Python and Node, through instrumentation in the server's process.";
