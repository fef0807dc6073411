//! Resolves all that a sandbox runs: the target's commands, and the steps of its setup.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::backend::{Setup, Step};
use crate::control::Program;
use crate::coverage::Probes;
use crate::error::Error;
use crate::furniture;
use crate::launch::{Launch, LaunchRequest};
use crate::network::Services;
use crate::target::Target;

pub(crate) struct Launches {
    /// The first is that of the target's main command.
    pub servers: Vec<Launch>,
    steps: Vec<(Step, Launch)>,
}

#[derive(Clone)]
pub(crate) struct Programs {
    pub servers: Vec<Program>,
    pub steps: BTreeMap<Step, Program>,
}

impl Launches {
    pub fn resolve(target: &Target, workspace: Option<&Path>, cache: Option<&Path>) -> Result<Self, Error> {
        let host_env = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect();
        let resolve = |command: &[String], mounts: &[PathBuf]| {
            Launch::resolve(&LaunchRequest {
                command,
                typed_in: &target.typed_in,
                workspace,
                mounts,
                host_env: &host_env,
                given_env: &target.env,
                cache,
                downloads: target.downloads,
            })
        };
        let mut launches = Self { servers: Vec::new(), steps: Vec::new() };
        for command in [&target.command].into_iter().chain(&target.more_commands) {
            launches.servers.push(resolve(command, &target.mounts)?);
        }
        for (step, text) in target.setup.iter().flat_map(Setup::steps) {
            let mounts = [target.mounts.clone(), files_named_in(text, &target.typed_in)].concat();
            launches.steps.push((step, resolve(&["/bin/sh", "-c", text].map(String::from), &mounts)?));
        }
        Ok(launches)
    }

    pub fn all(&self) -> impl Iterator<Item = &Launch> {
        self.servers.iter().chain(self.steps.iter().map(|(_, launch)| launch))
    }

    pub fn programs(&self, target: &Target, working_folder: &Path) -> Programs {
        let plain = |launch: &Launch| {
            let mut env = furniture::environment(working_folder);
            env.extend(target.env.clone());
            env.extend(launch.env.clone());
            Services::extend_environment(&mut env, &launch.argv);
            env.insert("PATH".to_owned(), furniture::search_path(&launch.search_path));
            Program { argv: launch.argv.clone(), env }
        };
        Programs {
            servers: self.servers.iter().map(plain).collect(),
            steps: self.steps.iter().map(|(step, launch)| (*step, plain(launch))).collect(),
        }
    }
}

impl Programs {
    pub fn load_probes(&mut self, probes: &Probes) {
        // Node's permission model would refuse to load the probe, and then to start.
        let is_strict = |word: &String| word == "--permission" || word == "--experimental-permission";
        for server in self.servers.iter_mut().filter(|server| !server.argv.iter().any(is_strict)) {
            probes.extend_environment(&mut server.env);
        }
    }

    /// Sets a variable for all, unless a server has it already.
    pub fn add_variable(&mut self, name: &str, value: &str) -> bool {
        let is_new = self.servers.iter().all(|server| !server.env.contains_key(name));
        for program in self.servers.iter_mut().chain(self.steps.values_mut()).filter(|_| is_new) {
            program.env.insert(name.to_owned(), value.to_owned());
        }
        is_new
    }
}

/// The project's data files that a step names, such as a schema. A launch finds only code in shell text.
fn files_named_in(text: &str, typed_in: &Path) -> Vec<PathBuf> {
    let words = text.split(|letter: char| letter.is_whitespace() || "=;&|<>()'\"".contains(letter));
    let quoted = ['"', '\''].into_iter().flat_map(|quote| text.split(quote).skip(1).step_by(2));
    let paths = words.chain(quoted).filter(|word| word.contains(['/', '.'])).map(|word| typed_in.join(word));
    paths
        .filter(|path| path.canonicalize().is_ok_and(|real| real.is_file() && real.starts_with(typed_in)))
        .collect()
}
