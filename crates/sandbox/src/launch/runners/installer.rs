//! Runs the user's own `npm` or `uv` on the host, out of reach of the folder under test.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::RunnerError;
use crate::launch::package::is_package;
use crate::launch::places::{is_executable, is_installed, is_listed, name_of, word_for};
use crate::launch::plan::Plan;

/// These would lead an installer back to a project, or to its interpreter.
const DROPPED_VARIABLES: &str = "VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYTHONHOME NODE_PATH PWD UV_PROJECT \
    UV_PROJECT_ENVIRONMENT UV_WORKING_DIR UV_WORKING_DIRECTORY UV_PYTHON UV_NO_BINARY UV_COMPILE_BYTECODE \
    UV_VENV_SEED npm_config_local_prefix";
const MOST_QUOTED_CHARACTERS: usize = 700;

pub(super) struct Installer {
    name: &'static str,
    /// What is being fetched, for errors.
    pub wanted: String,
    program: Option<PathBuf>,
    env: BTreeMap<String, String>,
}

pub(super) struct Said {
    pub stdout: String,
    pub stderr: String,
}

impl Plan<'_> {
    /// `projects` are the folders under test, besides those that the command runs in.
    pub(super) fn installer(&self, name: &'static str, wanted: &str, projects: &[PathBuf]) -> Installer {
        let starts = [self.request.typed_in, &self.folder].into_iter().chain(self.request.workspace);
        let untrusted: Vec<_> = starts
            .chain(projects.iter().map(PathBuf::as_path))
            .flat_map(|start| {
                let is_root = |above: &&Path| is_package(above) || above.join(".git").exists();
                start.ancestors().filter(is_root).chain([start])
            })
            .filter(|folder| !self.places.is_broad(folder))
            .collect();
        let is_trusted = |path: &Path| {
            path.canonicalize().is_ok_and(|real| !untrusted.iter().any(|folder| real.starts_with(folder)))
        };
        let mut env = self.request.host_env.clone();
        env.retain(|name, _| !is_listed(name, DROPPED_VARIABLES));
        let listed = env.get("PATH").into_iter().flat_map(|path| path.split(':')).map(PathBuf::from);
        // Client configs give uv by its full path, because it installs itself where their PATH does not look.
        let usual =
            self.places.home.iter().flat_map(|home| [home.join(".local/bin"), home.join(".cargo/bin")]);
        let folders: Vec<_> = listed
            .chain(usual)
            .filter(|it| it.is_absolute() && !is_installed(it) && is_trusted(it))
            .collect();
        let program = folders.iter().map(|it| it.join(name)).find(|it| is_executable(it) && is_trusted(it));
        env.insert("PATH".to_owned(), folders.iter().map(|it| word_for(it)).collect::<Vec<_>>().join(":"));
        env.insert("GIT_ALLOW_PROTOCOL".to_owned(), "none".to_owned());
        env.insert("NO_COLOR".to_owned(), "1".to_owned());
        Installer { name, wanted: wanted.to_owned(), program, env }
    }
}

impl Installer {
    pub fn command(&self) -> Result<Command, RunnerError> {
        Ok(self.other_command(self.program.as_ref().ok_or(RunnerError::NoInstaller(self.name))?))
    }

    /// Starts in `/`, where no project's settings are found.
    pub fn other_command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir("/").stdin(Stdio::null());
        command
    }

    /// `explain` turns a failure's whole standard error into the error to report.
    pub fn run(
        &self,
        command: &mut Command,
        explain: impl Fn(&str) -> RunnerError,
    ) -> Result<Said, RunnerError> {
        let output = command.output().map_err(|error| {
            self.failed(&format!("{} did not start: {error}", name_of(Path::new(command.get_program()))))
        })?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let said = Said { stdout: text(&output.stdout), stderr: text(&output.stderr) };
        match (output.status.code(), output.status.signal()) {
            (Some(0), _) => Ok(said),
            (Some(130), _) | (_, Some(libc::SIGINT | libc::SIGTERM)) => Err(RunnerError::Interrupted),
            _ => Err(explain(&said.stderr)),
        }
    }

    pub fn failed(&self, said: &str) -> RunnerError {
        RunnerError::Failed { installer: self.name, wanted: self.wanted.clone(), said: quoted(said) }
    }
}

/// An installer's message on one line, without the drawing around it.
pub(super) fn quoted(said: &str) -> String {
    let words = said.split_whitespace().filter(|word| word.chars().any(|letter| letter.is_ascii()));
    words.collect::<Vec<_>>().join(" ").chars().take(MOST_QUOTED_CHARACTERS).collect()
}
