//! Why a guard could not start, or could not do what it was asked.

use std::path::PathBuf;

/// An error that ends a command. A call that is stopped is no error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the server was not started, since {} confines it and that cannot be done: {source}", file.display())]
    Unconfinable { file: std::path::PathBuf, source: toolcanary_sandbox::confinement::ConfineError },
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: std::io::Error },
    #[error("the server `{command}` could not be started: {source}")]
    Start { command: String, source: std::io::Error },
    #[error("{address} cannot be listened on: {source}")]
    Listen { address: String, source: std::io::Error },
    /// Something that the user gave.
    #[error("{0}")]
    Input(String),
}

impl Error {
    pub(crate) fn at(path: &std::path::Path) -> impl Fn(std::io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }
}
