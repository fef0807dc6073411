//! Runs the user's own `npm` or `uv` on the host, out of reach of the folder under test.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tracing::debug;

use crate::error::{Result, RunnerError};
use crate::paths::{is_executable, name_of, text_of, word_for};
use crate::planner::builder::PlanBuilder;

/// A package manager, with an environment that leads to no project.
pub(crate) struct Installer {
    name: &'static str,
    /// What is being fetched, for errors.
    pub wanted: String,
    program: Option<PathBuf>,
    env: BTreeMap<String, String>,
}

pub(crate) struct InstallerOutput {
    pub stdout: String,
    pub stderr: String,
}

impl Installer {
    /// `projects` are the folders under test, besides those that the command runs in.
    pub fn find(plan: &PlanBuilder, name: &'static str, wanted: &str, projects: &[PathBuf]) -> Self {
        let request = plan.request;
        let runtimes = plan.runtimes;
        let starts = [request.typed_in, plan.folder.as_path()].into_iter().chain(request.workspace);
        let mut untrusted = Vec::new();
        for start in starts.chain(projects.iter().map(PathBuf::as_path)) {
            let roots = start.ancestors().filter(|it| runtimes.is_package(it) || it.join(".git").exists());
            untrusted.extend(roots.chain([start]).filter(|folder| !plan.is_broad(folder)));
        }
        let is_trusted = |path: &Path| {
            path.canonicalize().is_ok_and(|real| !untrusted.iter().any(|folder| real.starts_with(folder)))
        };
        let mut env = request.host_env.clone();
        env.retain(|name, _| name != "PWD" && !runtimes.lists(name, |it| it.project_variables));
        let listed = env.get("PATH").into_iter().flat_map(|path| path.split(':')).map(PathBuf::from);
        // uv installs itself where a client's PATH does not look, so client configs give its full path.
        let usual = [".local/bin", ".cargo/bin"].map(|inner| Some(plan.places.home()?.join(inner)));
        let mut folders: Vec<_> = listed.chain(usual.into_iter().flatten()).collect();
        folders.retain(|it| it.is_absolute() && !runtimes.is_installed(it) && is_trusted(it));
        let program = folders.iter().map(|it| it.join(name)).find(|it| is_executable(it) && is_trusted(it));
        env.insert("PATH".to_owned(), folders.iter().map(|it| word_for(it)).collect::<Vec<_>>().join(":"));
        env.insert("GIT_ALLOW_PROTOCOL".to_owned(), "none".to_owned());
        env.insert("NO_COLOR".to_owned(), "1".to_owned());
        Self { name, wanted: wanted.to_owned(), program, env }
    }

    pub fn command(&self) -> Result<Command> {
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
    ) -> Result<InstallerOutput> {
        let output = command.output().map_err(|error| {
            self.failed(&format!("{} did not start: {error}", name_of(Path::new(command.get_program()))))
        })?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let said = InstallerOutput { stdout: text(&output.stdout), stderr: text(&output.stderr) };
        debug!(program = ?command.get_program(), status = %output.status, "ran the installer");
        for line in said.stderr.lines() {
            debug!(%line, "{} said", self.name);
        }
        match (output.status.code(), output.status.signal()) {
            (Some(0), _) => Ok(said),
            (Some(130), _) | (_, Some(libc::SIGINT | libc::SIGTERM)) => Err(RunnerError::Interrupted),
            _ => Err(explain(&said.stderr)),
        }
    }

    pub fn failed(&self, said: &str) -> RunnerError {
        RunnerError::Failed { installer: self.name, wanted: self.wanted.clone(), said: one_line(said) }
    }
}

/// An installer's message on one line, without the drawing around it.
pub(crate) fn one_line(said: &str) -> String {
    let words = said.split_whitespace().filter(|word| word.chars().any(|letter| letter.is_ascii()));
    words.collect::<Vec<_>>().join(" ")
}

/// Says that a project's own setting is ignored. A package of the same name from the default registry may be
/// someone else's, so the user has to know.
pub(crate) fn warn_of_settings(plan: &mut PlanBuilder, file: &Path, setting: &str, option: &str) {
    let is_users_own = file.parent() == plan.places.home();
    if !is_users_own && text_of(file).contains(setting) {
        let file = file.display();
        plan.warn(format!("the {setting} in {file} was ignored; to use it, add {option} to the command"));
    }
}
