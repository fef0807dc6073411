//! Holds a server on the real machine to a [`Confinement`], with no namespace and no tracer.
//!
//! Landlock keeps it to its `files`. A seccomp `filter` hands the few calls that Landlock cannot judge to the
//! `supervisor`, in this process: those for `sockets` and for a file's `attributes`. The supervisor makes each call
//! itself, with its own copy of the arguments, so the server cannot change them once they are judged.

mod attributes;
mod environment;
mod files;
mod filter;
mod greeting;
mod hosts;
mod notification;
mod relay;
mod resolver;
mod sockets;
mod spawn;
mod supervisor;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;

use rustix::process::{PidfdFlags, PidfdGetfdFlags};
use tempfile::TempDir;
use toolcanary_launch::{Downloads, LaunchError, LaunchRequest, Plan};
use tracing::debug;

use self::environment::Environment;
use self::files::{Grants, Placeholders};
use self::hosts::Hosts;
use self::supervisor::Supervisor;
use crate::confinement::{ConfineError, Confinement, Refusal};
use crate::secrets::has_secret_name;

const REFUSALS_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/refusals.so"));

/// What a confined command needs for as long as it runs.
pub struct Confined {
    grants: Arc<Grants>,
    warnings: Vec<String>,
    withheld_variables: Vec<String>,
    _placeholders: Placeholders,
    /// Holds its own folder for temporary files, and the library that it preloads.
    _folder: TempDir,
}

impl Confined {
    /// Names the mechanism, if this machine has it.
    pub fn check() -> Result<String, ConfineError> {
        let version = files::landlock_version()?;
        try_to_borrow().map_err(|error| ConfineError::NoAccess(error.into()))?;
        let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        if scope.trim() == "3" || scope.trim() == "2" && !rustix::process::geteuid().is_root() {
            return Err(ConfineError::NoAccess(io::ErrorKind::PermissionDenied.into()));
        }
        Ok(format!("Landlock {version} and seccomp"))
    }

    /// Starts the command in the current folder, as a test would: a runner such as `npx` only downloads, and the
    /// server's own program is what runs. `configure` may set its pipes and its process group.
    pub fn start(
        command: &[String],
        confinement: &Confinement,
        configure: impl FnOnce(&mut Command),
        on_refusal: impl Fn(Refusal) + Send + Sync + 'static,
    ) -> Result<(Child, Self), ConfineError> {
        Self::check()?;
        let environment = Environment::of_process(&confinement.variables);
        let plan = plan(command, confinement, &environment)?;
        let folder = tempfile::Builder::new().prefix("toolcanary-server-").tempdir();
        let folder = folder.map_err(failed_to("make a folder for temporary files"))?;
        let (scratch, library) = (folder.path().join("tmp"), folder.path().join("refusals.so"));
        files::make_private_folder(&scratch).map_err(failed_to("make a folder for temporary files"))?;
        std::fs::write(&library, REFUSALS_LIBRARY).map_err(failed_to("write to its temporary folder"))?;

        // What a test would have to mount is the table's to allow, and a refusal says so.
        let mut warnings = Vec::from_iter(plan.warnings.iter().filter(|it| !it.contains("--mount")).cloned());
        let placeholders = Placeholders::make(confinement, &mut warnings);
        let code = plan.mounts.iter().map(|mount| mount.path.clone());
        let readable = code.chain(environment.authorities()).chain([library.clone()]);
        let grants = Arc::new(Grants::new(confinement, readable, &scratch, &mut warnings));
        debug!(?grants, "confining the server");
        let variables = environment.for_server(&plan, &scratch, &library);

        let (program, words) = plan.argv.split_first().ok_or(LaunchError::EmptyCommand)?;
        let mut command = Command::new(program);
        command.args(words).env_clear().envs(&variables).current_dir(&plan.folder);
        configure(&mut command);
        let (mut child, notifications) = spawn::confined(command, grants.ruleset()?)?;
        let supervisor = Supervisor {
            grants: grants.clone(),
            hosts: Hosts::new(confinement.hosts.clone(), environment.proxies()),
            search_path: std::env::split_paths(&variables["PATH"]).collect(),
            on_refusal: Box::new(on_refusal),
        };
        if let Err(error) = supervisor.start(notifications) {
            let _ = child.kill();
            return Err(failed_to("start the network filter")(error));
        }
        let withheld_variables = environment.withheld();
        Ok((
            child,
            Self { grants, warnings, withheld_variables, _placeholders: placeholders, _folder: folder },
        ))
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The names of this process's variables that the command did not get.
    pub fn withheld_variables(&self) -> &[String] {
        &self.withheld_variables
    }

    /// What it would be refused for this absolute path: to read it if it is there, and otherwise to make it.
    pub fn refusal_for(&self, path: &Path) -> Option<Refusal> {
        let path = files::real_path(path);
        match path.exists() {
            true => (!self.grants.may_read(&path)).then_some(Refusal::Read(path)),
            false => (!self.grants.may_write(&path)).then_some(Refusal::Write(path)),
        }
    }

    /// `path` is canonical.
    pub fn may_write(&self, path: &Path) -> bool {
        self.grants.may_write(path)
    }
}

fn plan(
    command: &[String],
    confinement: &Confinement,
    environment: &Environment,
) -> Result<Plan, ConfineError> {
    if toolcanary_launch::starts_a_container(command) {
        return Err(ConfineError::Container);
    }
    let typed_in = std::env::current_dir().map_err(failed_to("find the current folder"))?;
    Ok(toolcanary_launch::plan(&LaunchRequest {
        command,
        typed_in: &typed_in,
        workspace: None,
        mounts: &[],
        host_env: &environment.all(),
        given_env: &environment.listed(),
        cache: confinement.cache.as_deref(),
        downloads: Downloads { announce: None, may_name_hosts: true },
        has_secret_name,
    })?)
}

/// The supervisor works on the server's own descriptors, which a container's seccomp filter may forbid.
fn try_to_borrow() -> rustix::io::Result<OwnedFd> {
    let own = rustix::process::pidfd_open(rustix::process::getpid(), PidfdFlags::empty())?;
    rustix::process::pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty())
}

fn failed_to<E: Into<io::Error>>(doing: &'static str) -> impl FnOnce(E) -> ConfineError {
    move |source| ConfineError::System { doing, source: source.into() }
}
