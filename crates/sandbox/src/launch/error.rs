use std::path::PathBuf;

use super::runners::RunnerError;

/// Why a command cannot be launched.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("no command was given: put the command that starts the server after `--`")]
    EmptyCommand,
    #[error("command `{program}` was not found; searched {searched}{hint}")]
    NotFound { program: String, searched: String, hint: String },
    #[error("{} is not an executable file: use `chmod +x`, or name its interpreter first", .0.display())]
    NotExecutable(PathBuf),
    #[error("the script {} does not exist; if it is built from source, build it first", .0.display())]
    MissingScript(PathBuf),
    #[error("{} needs the interpreter `{interpreter}`, which was not found", script.display())]
    MissingInterpreter { script: PathBuf, interpreter: String },
    #[error("--mount {}: {source}", path.display())]
    MissingMount { path: PathBuf, source: std::io::Error },
    #[error("{} cannot be shown to the server: {reason}", path.display())]
    Refused { path: PathBuf, reason: &'static str },
    #[error(
        "a server started by `{0}` runs outside the sandbox, where it cannot be observed: install the \
         server on this machine, or run toolcanary inside its container, and name the server's own program"
    )]
    Container(String),
    #[error(transparent)]
    Runner(#[from] RunnerError),
}

impl LaunchError {
    /// Whether the command line is at fault, as opposed to a target that is there but cannot be tested.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Runner(error) => error.is_usage(),
            other => !matches!(other, Self::MissingInterpreter { .. }),
        }
    }
}
