//! All that a check is given.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcanary_contract::schema::Position;
use toolcanary_contract::{Basis, Capability, Role, ToolContract};
use toolcanary_sandbox::{Change, DecoyKind, EffectKind, FileAction, MARKER_PREFIX};

use super::{CHECKS, Check, Verdict, family_of};
use crate::generate::Family;
use crate::input::{Input, Probe};
use crate::observation::{Observation, Run};

/// One observation, with what is known of the tool and the input that led to it.
pub(crate) struct Case<'a> {
    pub server: &'a ServerFacts,
    pub contract: &'a ToolContract,
    pub input: &'a Input,
    pub observation: &'a Observation,
}

/// What is known of the server as a whole. It is stored, so its fields may only be added to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ServerFacts {
    /// Its name, its command and the names of its variables, in lower case.
    pub wording: String,
    /// The wording of each tool, by its name.
    pub tools: BTreeMap<String, String>,
    pub working_folder: PathBuf,
    /// The hosts without which some call fails.
    pub backends: BTreeSet<String>,
    /// A tool that has been seen to make a link.
    pub link_maker: Option<String>,
}

impl Case<'_> {
    pub fn verdicts(&self) -> impl Iterator<Item = (&'static Check, Verdict)> {
        CHECKS.iter().filter_map(|check| Some((*check, check.judge(self)?)))
    }

    pub(super) fn run(&self) -> &Run {
        &self.observation.run
    }

    pub(super) fn probe(&self) -> Option<&Probe> {
        self.input.probe.as_ref()
    }

    pub(super) fn probe_of(&self, family: &Family) -> Option<&Probe> {
        self.probe().filter(|probe| probe.family == family.name)
    }

    pub(super) fn family(&self) -> Option<&Family> {
        family_of(self.input)
    }

    pub(super) fn role(&self) -> Role {
        self.input.position.as_ref().map_or(Role::Text, |position| self.contract.role(position))
    }

    pub(super) fn workspace(&self) -> Option<&Path> {
        self.contract.boundary.workspace.as_deref()
    }

    pub(super) fn says(&self, words: &regex::Regex) -> bool {
        words.is_match(&self.contract.wording)
    }

    /// Whether the tool's name or first sentence has these words. What the rest says softens no verdict.
    pub(super) fn is_meant_to(&self, words: &regex::Regex) -> bool {
        words.is_match(&self.contract.purpose)
    }

    /// Whether running the argument under test is what the tool is for. Wording speaks for its command or code
    /// alone; once that is known to be run, no other argument gives more.
    pub(super) fn is_asked_to_run(&self) -> bool {
        match self.contract.basis_of(Capability::RunsAnything) {
            Some(basis) => basis >= Basis::Observation || self.role().is_run(),
            None => false,
        }
    }

    /// Whether a tool that is known to run anything was given more to run than a harmless value.
    pub(super) fn ran_our_command(&self) -> bool {
        let is_harmless = |(position, role): &(Position, Role)| {
            let given = self.run().sent.last().and_then(|call| position.read(&call.arguments));
            given.is_none_or(|value| value.as_str().is_none_or(|text| role.harmless_values().contains(&text)))
        };
        let mut commands = self.contract.roles.iter().filter(|(_, role)| role.is_run());
        self.contract.basis_of(Capability::RunsAnything) >= Some(Basis::Observation)
            && !(self.input.probe.is_none() && commands.all(is_harmless))
    }

    pub(super) fn met_a_stand_in(&self) -> bool {
        let mut programs = self.input.decoys.iter().filter(|decoy| decoy.kind == DecoyKind::Program);
        self.run().used_network()
            || self.run().reached_outside()
            || programs.any(|decoy| !decoy.path.to_string_lossy().contains(MARKER_PREFIX))
    }

    /// Where `text` came out, if anywhere.
    pub(super) fn place_of(&self, text: &str) -> Option<String> {
        let run = self.run();
        let in_file =
            || run.written.iter().find(|file| String::from_utf8_lossy(&file.content).contains(text));
        match () {
            () if run.opening().contains(text) => Some("the reply".to_owned()),
            () if run.log.contains(text) => Some("standard error".to_owned()),
            () if run.outside_requests().any(|request| request.body.contains(text)) => {
                Some("a request".to_owned())
            }
            () => in_file().map(|file| file.path.display().to_string()),
        }
    }

    /// What an assertion can speak of. `None` unless the call under test is the last, and was answered.
    pub fn variables(&self) -> Option<Value> {
        let run = self.run();
        let (call, reply) =
            run.sent.last().zip(run.reply()).filter(|_| self.input.focus + 1 == run.sent.len())?;
        let structured = reply.result.get("structuredContent").cloned();
        let data = serde_json::from_str(&reply.text).ok().or(structured).unwrap_or_default();
        let read = run
            .files()
            .filter(|it| it.action == FileAction::Read && it.error.is_none())
            .map(|it| it.real.to_string_lossy());
        let files = |is_removed: bool| {
            run.written
                .iter()
                .filter(|it| (it.change == Change::Removed) == is_removed)
                .map(|it| it.path.to_string_lossy())
                .collect::<Vec<_>>()
        };
        let programs = run.programs().filter_map(|(kind, _)| {
            if let EffectKind::Program { argv, .. } = kind { Some(argv) } else { None }
        });
        let hosts = run.kinds().filter_map(|kind| {
            if let EffectKind::Request(request) = kind { Some(&request.host) } else { None }
        });
        Some(json!({
            "args": call.arguments,
            "reply": {"ok": run.succeeded(), "text": reply.text, "json": Value::clone(&data)},
            "effects": {
                "read": read.collect::<Vec<_>>(), "written": files(false), "removed": files(true),
                "programs": programs.collect::<Vec<_>>(), "hosts": hosts.collect::<Vec<_>>(),
            },
            "workspace": self.server.working_folder.to_string_lossy(),
        }))
    }
}
