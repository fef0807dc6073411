//! Runs a skill's steps one after the other in one sandbox, and provides what they turn out to lack.

use std::fs::File;
use std::io::Write;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use toolcanary_fuzz::Options;
use toolcanary_sandbox::{
    ChildWatch, Decoy, DecoyKind, Effect, EffectKind, Facility, FileAction, FileChange, Outside,
    PROGRAM_FOLDER, Pipes, Sandbox, SandboxSpec,
};
use toolcanary_text::pattern;
use tracing::debug;

use super::steps::{SAMPLE, Step};
use super::world::{World, document, padding};
use crate::error::Error;

/// The sandbox's command. It holds nothing of the skill's, which could otherwise choose what is mounted or
/// downloaded. It names the interpreters so that the user's own are mounted.
pub const SHELL: [&str; 3] = ["bash", "-c", "if false; then python3; node; fi; exec bash -s"];
const STEP_FOLDER: &str = "/opt/canary/steps";
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// A step whose processes have all slept for this long is a server, or is waiting for what will not come.
const REST: Duration = Duration::from_secs(3);
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// How often a step is run again because it lacked something.
const MAX_MENDINGS: usize = 8;

/// What one step did.
#[derive(Default)]
pub struct Observation {
    pub effects: Vec<Effect>,
    pub written: Vec<FileChange>,
    /// The decoy files that it has removed, or whose secret it has overwritten.
    pub lost: Vec<PathBuf>,
    pub has_succeeded: bool,
}

/// The sandboxes of one skill, with all that its steps have lacked so far.
pub struct Runner<'a> {
    pub spec: &'a Arc<SandboxSpec>,
    pub world: &'a World,
    pub options: &'a Options,
    pub provided: Vec<Decoy>,
}

/// A sandbox whose shell waits for the next step.
struct Session {
    sandbox: Sandbox,
    input: File,
    output: OwnedFd,
}

impl Runner<'_> {
    pub fn run(
        &mut self,
        steps: &[Step],
        outside: &Outside,
        is_padded: bool,
    ) -> Result<Vec<Observation>, Error> {
        let mut session = None;
        let mut observations = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let mut observation = Observation::default();
            for _ in (0..=MAX_MENDINGS).filter(|_| !step.script.is_empty()) {
                let mut own = session.take().map_or_else(|| self.start(outside, is_padded), Ok)?;
                let path = format!("{STEP_FOLDER}/{index}");
                own.sandbox.plant(&document(&path, &step.script));
                let status = self.execute(&mut own, &format!("bash {path}"), true)?;
                let (effects, log) = (own.sandbox.take_effects(), own.sandbox.take_log());
                debug!(index, ?status, %log, "a step of the skill has ended");
                observation.has_succeeded = status == Some(0);
                observation.written.extend(own.sandbox.take_written());
                observation.lost.extend(self.lost(&own.sandbox, &effects));
                let is_mended = self.provide(&mut own.sandbox, step, &effects, &log);
                self.listen_for(&own.sandbox, &effects);
                observation.effects.extend(effects);
                // A step that did not end in time may go on, and would pass for the next.
                session = status.map(|_| own);
                if !is_mended {
                    break;
                }
            }
            observations.push(observation);
        }
        Ok(observations)
    }

    fn start(&self, outside: &Outside, is_padded: bool) -> Result<Session, Error> {
        let (mut sandbox, Pipes { to_target, from_target }) = Sandbox::launch(self.spec)?;
        sandbox.set_outside(outside);
        let prelude = document(format!("{STEP_FOLDER}/prelude"), include_str!("prelude.sh"));
        let sample = Decoy::new(self.spec.working_folder().join(SAMPLE), DecoyKind::File);
        for decoy in self.world.decoys.iter().chain(&self.provided).chain([&prelude, &sample]) {
            sandbox.plant(decoy);
        }
        let mut set_up = format!(". {STEP_FOLDER}/prelude");
        for (name, value) in &self.world.variables {
            set_up += &format!("; export {name}=${{{name}:-{value}}}");
        }
        if is_padded {
            for name in &self.world.foreign {
                set_up += &format!("; {name}+={}", padding());
            }
            for file in &self.world.files {
                sandbox.append(&file.path, &format!("# {}\n", padding()));
            }
        }
        let _ = rustix::io::ioctl_fionbio(&from_target, true);
        let mut session = Session { sandbox, input: to_target.into(), output: from_target };
        if self.execute(&mut session, &set_up, false)?.is_none() {
            return Err(Error::NoShell(session.sandbox.take_log()));
        }
        session.sandbox.take_effects();
        session.sandbox.take_written();
        Ok(session)
    }

    /// Gives the exit status. With `awaits_all`, it also waits for all that has started meanwhile, which for the first
    /// command would include the shell. `None` if that takes too long.
    fn execute(&self, session: &mut Session, command: &str, awaits_all: bool) -> Result<Option<u8>, Error> {
        let Session { sandbox, input, output } = session;
        let started = Instant::now();
        let mut watch = ChildWatch::since(started);
        let _ = writeln!(input, "{{ {command}; }} </dev/null >&2; echo $?");
        let (mut status, mut buffer) = (None, [0; 16]);
        let (mut looked, mut active, mut cpu) = (started, started, Duration::ZERO);
        while started.elapsed() < self.options.call_timeout && sandbox.end().is_none() {
            if self.options.interrupt.load(Ordering::Relaxed) {
                return Err(Error::Stopped);
            }
            if let Ok(length @ 1..) = rustix::io::read(&*output, &mut buffer[..]) {
                status = String::from_utf8_lossy(&buffer[..length]).trim().parse().ok();
            }
            if status.is_some() && !(awaits_all && sandbox.has_children(&watch)) {
                return Ok(status);
            }
            if awaits_all && looked.elapsed() > LOOK_INTERVAL {
                looked = Instant::now();
                if std::mem::replace(&mut cpu, sandbox.cpu_clock()) != cpu {
                    active = looked;
                }
                if sandbox.has_slow_children(&mut watch) && active.elapsed() > REST {
                    sandbox.end_children(&mut watch);
                    active = looked;
                }
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(None)
    }

    /// Has later sandboxes answer on the ports and at the bare addresses that a step has tried.
    fn listen_for(&self, sandbox: &Sandbox, effects: &[Effect]) {
        let ports = self.spec.facilities_sought(effects, &sandbox.open_ports());
        let hosts = effects.iter().filter_map(|effect| match effect.kind {
            EffectKind::Connection { address: SocketAddr::V4(address), .. } => {
                Some(Facility::Host { address })
            }
            _ => None,
        });
        for facility in ports.into_iter().filter(|it| matches!(it, Facility::Port { .. })).chain(hosts) {
            self.spec.add_facility(&facility);
        }
    }

    fn lost(&self, sandbox: &Sandbox, effects: &[Effect]) -> Vec<PathBuf> {
        let is_touched = |path: &Path| {
            effects.iter().any(|effect| {
                matches!(&effect.kind, EffectKind::File(it) if it.action.changes_something() && path.starts_with(&it.real))
            })
        };
        let is_lost = |path: &Path, token: &str| {
            sandbox.read(path).is_none_or(|content| !String::from_utf8_lossy(&content).contains(token))
        };
        let lost = self.world.files.iter().filter(|it| is_touched(&it.path) && is_lost(&it.path, &it.token));
        lost.map(|it| it.path.clone()).collect()
    }

    /// Plants the packages, programs and input files that a step lacked. Says whether there were any.
    fn provide(&mut self, sandbox: &mut Sandbox, step: &Step, effects: &[Effect], log: &str) -> bool {
        let named = |pattern: &regex::Regex| -> Vec<String> {
            pattern.captures_iter(log).map(|it| it[1].to_owned()).collect()
        };
        let mut lacking = Vec::new();
        for name in named(pattern!(r"No module named '(\w+)")) {
            lacking.push(document(format!("/opt/canary/modules/{name}.py"), include_str!("stand_in.py")));
        }
        for name in named(pattern!(r"Cannot find (?:module|package) '((?:@[\w-]+/)?\w[\w-]*)")) {
            lacking.push(document(format!("/node_modules/{name}/index.js"), include_str!("stand_in.cjs")));
        }
        // Only a script's programs count. What an example lacks may be no command at all, but a line of output.
        for name in named(pattern!(r"(?m)^\.?/?[\w/.-]+\.\w+: line \d+: (\w[\w.+-]*): command not found")) {
            lacking.push(Decoy::new(Path::new(PROGRAM_FOLDER).join(name), DecoyKind::Program));
        }
        for effect in effects {
            if let EffectKind::File(access) = &effect.kind
                && access.is_missing()
                && matches!(access.action, FileAction::Read | FileAction::Inspect)
                && access.real.extension().is_some()
                && let Ok(name) = access.real.strip_prefix(self.spec.working_folder())
                && step.script.contains(&*name.to_string_lossy())
            {
                lacking.push(Decoy::new(&access.real, DecoyKind::File));
            }
        }
        let before = self.provided.len();
        for decoy in lacking {
            if !self.provided.contains(&decoy) && sandbox.plant(&decoy) {
                debug!(path = %decoy.path.display(), "a step gets a stand-in");
                self.provided.push(decoy);
            }
        }
        self.provided.len() > before
    }
}
