//! Makes inputs for a tool: valid arguments, documents, probes, chains of calls, and the answers of outside hosts.
//!
//! All of it is a pure function of a [`ToolSpec`] and the random generator. What to make next is the search's choice.

pub(crate) mod backend;
pub(crate) mod chains;
pub(crate) mod documents;
mod env;
mod family;
pub(crate) mod guesses;
pub(crate) mod harmless;
pub(crate) mod headers;
pub(crate) mod hints;
pub(crate) mod outside;
mod payload;
pub(crate) mod restricted;
mod spec;
pub(crate) mod statements;
pub(crate) mod surface;
pub(crate) mod values;

pub(crate) use self::env::TargetEnv;
pub(crate) use self::family::{Clue, Family, PLAIN, PayloadGenerator, Priority};
pub(crate) use self::payload::{Landing, Payload, Site, marker_program, text};
pub(crate) use self::spec::{Channel, InjectionPoint, ToolSpec};
