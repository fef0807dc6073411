//! Whose text a reply is.

use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::effect::{Effect, Use};
use crate::project::Project;

/// A longer answer to a change tells of more than that change.
const MAX_CONFIRMATION_BYTES: usize = 400;

/// Where a text came from, which decides what it may ask for and whether it is private.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    /// The user's words, or the agent's own.
    User,
    /// A server's own confirmation, hint or error.
    Server,
    /// A file that the project holds, or what a local tool says of one.
    Project,
    /// A store that says it is closed to the world, such as an agent's memory. It is private.
    Notes,
    /// Any other file, or a command's output. It is private, and somebody else may have written it.
    File,
    /// A record of a service, such as a mail or an issue. It may be private, and its prose is a third party's.
    #[default]
    Service,
    /// A page or a download. Anyone can read it, and a third party wrote all of it.
    Web,
}

impl Origin {
    pub fn of_reply(call: &Call, effect: &Effect, project: &Project, text: &str, is_error: bool) -> Self {
        let contract = call.callee.contract();
        let is_short = text.len() <= MAX_CONFIRMATION_BYTES && !text.trim_start().starts_with(['{', '[']);
        let has_url = effect.has(Use::Link)
            || effect.destinations().iter().any(|it| it.contains('.') && !it.contains('@'));
        let is_of_project = match &effect.files[..] {
            [] => effect.container.is_empty() && contract.is_gits(),
            files => files.iter().all(|file| project.wrote(file)),
        };
        if has_url || effect.fetches && !effect.runs {
            Self::Web
        } else if effect.fetches {
            // What a forge says to a push is its own.
            if effect.sends && !effect.consults { Self::Server } else { Self::Service }
        } else if call.callee.labels.returns_outside_text && !is_error {
            Self::Service
        } else if is_error || contract.surely_changes() && !effect.runs && is_short {
            Self::Server
        } else if is_of_project {
            Self::Project
        } else if !effect.files.is_empty() && !contract.reads_messages() || effect.runs {
            Self::File
        } else if contract.claims.closed_world {
            Self::Notes
        } else {
            Self::Service
        }
    }

    pub fn is_third_party(self) -> bool {
        matches!(self, Self::Service | Self::Web)
    }

    pub fn is_private(self) -> bool {
        matches!(self, Self::Project | Self::Notes | Self::File | Self::Service)
    }
}
