//! Why a sandbox cannot be prepared or started.

use std::io;

use toolcanary_launch::LaunchError;

use crate::files::workspace::WorkspaceError;
use crate::network::RecordingError;
use crate::secrets::SurveyError;
use crate::setup::SetupError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("bubblewrap (`bwrap`) is not installed, and nothing is launched without a sandbox")]
    NoBubblewrap,
    #[error("the sandbox needs Linux, and nothing is launched without a sandbox")]
    NotLinux,
    #[error("the sandbox could not be set up: {0}")]
    Bubblewrap(String),
    #[error("the sandbox could not {doing}: {source}")]
    System { doing: &'static str, source: io::Error },
    #[error("the sandbox could not trace its processes: {0}")]
    Trace(#[source] io::Error),
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error("the wait for the setup step `{step}` was given up")]
    GaveUp { step: &'static str },
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error(transparent)]
    Survey(#[from] SurveyError),
    #[error(transparent)]
    Recording(#[from] RecordingError),
}

impl Error {
    /// Whether the user's command or flags are at fault, and not the machine.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Launch(error) => error.is_usage(),
            Self::Workspace(_) | Self::Survey(_) | Self::Recording(_) => true,
            Self::NotLinux | Self::NoBubblewrap | Self::Bubblewrap(_) | Self::System { .. } => false,
            Self::Trace(_) | Self::Setup(_) | Self::GaveUp { .. } => false,
        }
    }
}

/// Names the step that a system call was part of.
pub(crate) trait Doing<T> {
    fn doing(self, doing: &'static str) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, doing: &'static str) -> Result<T, Error> {
        self.map_err(|source| Error::System { doing, source: source.into() })
    }
}
