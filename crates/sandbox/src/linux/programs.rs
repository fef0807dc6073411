//! Plans all that a sandbox runs: the target's commands, and the steps of its setup.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolcanary_launch::{LaunchError, LaunchRequest, Plan, files_named_in};
use tracing::debug;

use super::fs::base_files;
use super::isolation::control::Program;
use crate::error::Error;
use crate::network::Services;
use crate::secrets::has_secret_name;
use crate::setup::{Setup, SetupStep};
use crate::target::Target;

/// The plan of each command.
pub(crate) struct Plans {
    /// The first is that of the target's main command.
    pub servers: Vec<Plan>,
    steps: Vec<(SetupStep, Plan)>,
}

/// Each command with its environment, ready for init to start.
#[derive(Clone)]
pub(crate) struct Programs {
    pub servers: Vec<Program>,
    pub steps: BTreeMap<SetupStep, Program>,
}

impl Plans {
    pub fn resolve(target: &Target, workspace: Option<&Path>, cache: Option<&Path>) -> Result<Self, Error> {
        let host_env = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect();
        let resolve = |command: &[String], mounts: &[PathBuf]| {
            let plan = toolcanary_launch::plan(&LaunchRequest {
                command,
                typed_in: &target.typed_in,
                workspace,
                mounts,
                host_env: &host_env,
                given_env: &target.env,
                cache,
                downloads: target.downloads,
                has_secret_name,
            })?;
            debug!(program = plan.argv.first(), path = ?plan.search_path, "planned a command");
            for mount in &plan.mounts {
                debug!(path = ?mount.path, is_searched_for_secrets = mount.holds_user_files, "mounting");
            }
            Ok::<_, Error>(plan)
        };
        let mut plans = Self { servers: Vec::new(), steps: Vec::new() };
        for command in [&target.command].into_iter().chain(&target.more_commands) {
            plans.servers.push(resolve(command, &target.mounts)?);
        }
        if plans.servers.len() > 1 && plans.servers.iter().any(|plan| plan.root.is_some()) {
            return Err(LaunchError::ImageAmongOthers.into());
        }
        for (step, text) in target.setup.iter().flat_map(Setup::steps) {
            let mounts = [target.mounts.clone(), files_named_in(text, &target.typed_in)].concat();
            plans.steps.push((step, resolve(&["/bin/sh", "-c", text].map(String::from), &mounts)?));
        }
        Ok(plans)
    }

    pub fn all(&self) -> impl Iterator<Item = &Plan> {
        self.servers.iter().chain(self.steps.iter().map(|(_, plan)| plan))
    }

    pub fn programs(&self, target: &Target, working_folder: &Path) -> Programs {
        let plain = |plan: &Plan| {
            let mut env = base_files::environment(working_folder);
            env.extend(target.env.clone());
            env.extend(plan.env.clone());
            Services::extend_environment(&mut env, &plan.argv);
            let folders = [&target.leading_path[..], &plan.search_path].concat();
            env.insert("PATH".to_owned(), base_files::search_path(&folders));
            Program { argv: plan.argv.clone(), env, folder: plan.root.as_ref().map(|_| plan.folder.clone()) }
        };
        let mut servers: Vec<Program> = self.servers.iter().map(plain).collect();
        let first = servers[0].clone();
        for (index, variables) in target.users.iter().enumerate() {
            let mut own = first.clone();
            own.env.extend(variables.clone());
            if index == 0 { servers[0] = own } else { servers.push(own) }
        }
        Programs { servers, steps: self.steps.iter().map(|(step, plan)| (*step, plain(plan))).collect() }
    }
}

impl Programs {
    /// Sets a variable for all, unless a server has it already.
    pub fn add_variable(&mut self, name: &str, value: &str) -> bool {
        let is_new = self.servers.iter().all(|server| !server.env.contains_key(name));
        if is_new {
            for program in self.servers.iter_mut().chain(self.steps.values_mut()) {
                program.env.insert(name.to_owned(), value.to_owned());
            }
        }
        is_new
    }

    /// The first server's variables, and the words of its command, each with the option before it.
    pub fn settings(&self) -> Vec<(String, String)> {
        let Program { argv, env, .. } = &self.servers[0];
        let words = argv.array_windows().map(|[option, word]| match word.split_once('=') {
            Some((name, value)) if name.starts_with('-') => (name.to_owned(), value.to_owned()),
            _ => (option.clone(), word.clone()),
        });
        words.chain(env.clone()).collect()
    }

    /// Has these steps run in place of any others. They get none of the target's variables.
    pub fn set_steps(&mut self, setup: &Setup) {
        let env = BTreeMap::from([("PATH".to_owned(), "/usr/bin:/bin".to_owned())]);
        let program = |text: &str| Program {
            argv: ["/bin/sh", "-c", text].map(String::from).into(),
            env: env.clone(),
            folder: None,
        };
        self.steps = setup.steps().map(|(step, text)| (step, program(text))).collect();
    }

    pub fn remove_variable(&mut self, name: &str) {
        for program in self.servers.iter_mut().chain(self.steps.values_mut()) {
            program.env.remove(name);
        }
    }
}
