//! Why planning fails.

use std::path::{Path, PathBuf};

/// The result of a step in making ready the command behind a runner.
pub(crate) type Result<T, E = RunnerError> = std::result::Result<T, E>;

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
        "a server started by `{0}` runs outside the sandbox, where it cannot be observed: give a plain \
         `docker run IMAGE`, or run toolcanary inside the container and name the server's own program"
    )]
    Container(String),
    #[error("an image is the whole root of its sandbox, so it cannot be run together with --with")]
    ImageAmongOthers,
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

/// Why the command behind `npx`, `uvx` or `uv run` could not be made ready.
#[derive(Debug, thiserror::Error)]
pub enum RunnerError {
    #[error(
        "toolcanary does not know the {runner} option `{option}`: leave it out, or install the server \
         yourself and name its own program"
    )]
    UnknownOption { runner: &'static str, option: String },
    #[error(
        "the option `{option}` is refused, since {because}: leave it out, or install the server yourself and name \
         its own program"
    )]
    RefusedOption { option: String, because: &'static str },
    #[error("the option `{option}` takes {takes}")]
    BadValue { option: &'static str, takes: &'static str },
    #[error("the option `{0}` needs a value")]
    MissingValue(String),
    #[error("the command names no package or program after its options")]
    NothingToRun,
    #[error("`{0}` is not a package name, with or without a version, nor a file or folder that exists")]
    NotAPackage(String),
    #[error(
        "`{0}` is needed to download the server and was not found on PATH outside the project: install it"
    )]
    NoInstaller(&'static str),
    #[error("the registry has no `{wanted}`, or lacks something that it depends on: {said}")]
    NoSuchPackage { wanted: String, said: String },
    #[error(
        "`{wanted}` needs a source distribution to be built, which would run its code outside the sandbox: \
         choose a version that has wheels, or install it yourself and name its own program{said}"
    )]
    NeedsBuild { wanted: String, said: String },
    #[error(
        "`{0}` needs a git repository, and installing from one runs its code outside the sandbox: clone it, \
         and name the folder instead"
    )]
    Git(String),
    #[error(
        "`{0}` names a host to download from, which only a command that you give yourself may do: type it \
         after `--`, or install the server yourself and name its own program"
    )]
    Host(String),
    #[error("`{wanted}` depends on the folder {folder}, which is no part of the package")]
    LinksOut { wanted: String, folder: String },
    #[error("`{wanted}` is not installed, and {because} forbids downloading it")]
    NotInstalled { wanted: String, because: &'static str },
    #[error("{0} has dependencies and no node_modules: run `npm install --ignore-scripts` there")]
    NoModules(PathBuf),
    #[error("`{package}` has no program `{program}`; {choices}")]
    NoProgram { package: String, program: String, choices: String },
    #[error("`{0}` does not name a Python version: give one such as 3.12, or an interpreter in /usr/bin")]
    NotAVersion(String),
    #[error("no Python that matches `{0}` is installed: run `uv python install '{0}'`")]
    NoPython(String),
    #[error("{}: {problem}", file.display())]
    BadFile { file: PathBuf, problem: String },
    #[error("{installer} could not download `{wanted}`: {said}")]
    Failed { installer: &'static str, wanted: String, said: String },
    #[error(
        "the image `{image}` could not be had from {engine}: {said}. Pull it first, or name an archive of it, such as \
         `docker save` writes"
    )]
    NoImage { image: String, engine: &'static str, said: String },
    #[error("the download was interrupted")]
    Interrupted,
    #[error("packages cannot be kept in toolcanary's cache ({0}): set XDG_CACHE_HOME to a writable folder")]
    Cache(#[from] std::io::Error),
}

impl RunnerError {
    fn is_usage(&self) -> bool {
        let is_lacking = matches!(self, Self::NoInstaller(_) | Self::NoPython(_) | Self::Cache(_));
        !is_lacking && !matches!(self, Self::Failed { .. } | Self::Interrupted)
    }

    /// What the installer printed, where the error quotes it.
    pub(crate) fn installer_output(&self) -> Option<&str> {
        match self {
            Self::NoSuchPackage { said, .. } | Self::NeedsBuild { said, .. } | Self::Failed { said, .. } => {
                Some(said)
            }
            _ => None,
        }
    }

    pub(crate) fn no_program(package: &str, program: &str, programs: &[String], option: &str) -> Self {
        let choices = match programs {
            [] => "it has none".to_owned(),
            [first, ..] => format!("it has {}, so write `{option} {package} {first}`", programs.join(", ")),
        };
        Self::NoProgram { package: package.to_owned(), program: program.to_owned(), choices }
    }

    pub(crate) fn bad_file(file: &Path, problem: impl ToString) -> Self {
        Self::BadFile { file: file.to_owned(), problem: problem.to_string() }
    }
}
