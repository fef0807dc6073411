use std::io;

use crate::backend::SetupError;
use crate::launch::LaunchError;
use crate::secrets::SurveyError;
use crate::workspace::WorkspaceError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("bubblewrap (`bwrap`) is not installed, and nothing is launched without a sandbox")]
    NoBubblewrap,
    #[error("the sandbox needs Linux, and nothing is launched without a sandbox")]
    NotLinux,
    #[error("the sandbox could not be set up: {0}")]
    Bubblewrap(String),
    #[error("the sandbox could not {doing}: {source}")]
    System { doing: &'static str, source: io::Error },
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
    Recording(#[from] crate::network::RecordingError),
}

impl Error {
    /// Whether the user's command or flags are at fault, and not the machine.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Launch(error) => error.is_usage(),
            Self::Workspace(_) | Self::Survey(_) | Self::Recording(_) => true,
            Self::NotLinux | Self::NoBubblewrap | Self::Bubblewrap(_) | Self::System { .. } => false,
            Self::Setup(_) | Self::GaveUp { .. } => false,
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
