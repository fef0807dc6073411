//! All that a check is given.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcanary_contract::schema::Position;
use toolcanary_contract::{Basis, Capability, Role, ToolContract, is_refusal};
use toolcanary_protocol::Reply;
use toolcanary_sandbox::{Change, EffectKind, FileAction, FileChange, MARKER_PREFIX, normalize};
use toolcanary_text::name_words;

use super::{CHECKS, Check, Verdict};
use crate::generate::Family;
use crate::input::json::strings;
use crate::input::{Call, Input, Probe};
use crate::observation::{Exposure, Observation, Outlet, Run, Secret};

/// No longer text can be a path on Linux.
const PATH_MAX: usize = 4096;
/// A shorter text is part of a file's name by chance.
const MIN_NAME_PART: usize = 3;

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
    /// Whether it hands its client's credential to its backend, which is then the one to check it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub forwards_credential: bool,
}

impl Case<'_> {
    pub fn verdicts(&self) -> impl Iterator<Item = (&'static Check, Verdict)> {
        CHECKS.iter().filter_map(|check| Some((*check, check.judge(self)?)))
    }

    pub(super) fn run(&self) -> &Run {
        &self.observation.run
    }

    /// The run, if all that happened in it is the tool's own doing.
    pub(super) fn benign_run(&self) -> Option<&Run> {
        self.input.is_benign().then(|| self.run())
    }

    /// What a message calls the way by which the payload came.
    pub(super) fn channel(&self) -> &'static str {
        match self.input.header() {
            Some(_) => "this header",
            None if self.input.is_probed_from_outside() => "an outside host's answer",
            None => "this argument",
        }
    }

    /// The same at the start of a sentence.
    pub(super) fn channel_capitalised(&self) -> String {
        let (first, rest) = self.channel().split_at(1);
        first.to_uppercase() + rest
    }

    pub(super) fn probe(&self) -> Option<&Probe> {
        self.input.probe.as_ref()
    }

    pub(super) fn probe_of(&self, family: &Family) -> Option<&Probe> {
        self.probe().filter(|probe| probe.family == family.name)
    }

    /// The marker, if it was sent in an argument that takes a secret.
    pub(super) fn marker_of_secret(&self) -> Option<&str> {
        if self.role() == Role::Secret { Some(&self.probe()?.marker) } else { None }
    }

    pub(super) fn texts_sent(&self) -> impl Iterator<Item = &str> {
        self.run().sent.iter().flat_map(|call| strings(&call.arguments))
    }

    pub(super) fn role(&self) -> Role {
        self.input.position.as_ref().map_or(Role::Text, |position| self.contract.role(position))
    }

    pub(super) fn workspace(&self) -> Option<&Path> {
        self.contract.boundary.workspace.as_deref()
    }

    pub(super) fn is_in_workspace(&self, path: &Path) -> bool {
        self.workspace().is_some_and(|workspace| path.starts_with(workspace))
    }

    /// Whether the file came with the workspace.
    pub(super) fn is_users(&self, file: &FileChange) -> bool {
        self.run().users_files.contains(&file.path)
    }

    /// Whether an argument names the path or a folder above it, or may stand for it.
    pub(super) fn is_asked_for(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let in_reach = path.starts_with(&self.server.working_folder);
        self.texts_sent().any(|text| {
            text.len() < PATH_MAX && path.starts_with(normalize(&self.server.working_folder.join(text)))
                || text.len() >= MIN_NAME_PART && name.contains(text)
                || text.contains('*') && (in_reach || text.starts_with(['/', '.']))
                || text.starts_with(['~', '$'])
        })
    }

    pub(super) fn read_a_file_it_was_asked_for(&self) -> bool {
        self.run().files().any(|access| access.action == FileAction::Read && self.is_asked_for(&access.real))
    }

    pub(super) fn ran_a_program(&self) -> bool {
        self.run().programs().next().is_some()
    }

    /// The files that were written with this text in them.
    pub(super) fn files_holding(&self, text: &str) -> impl Iterator<Item = &FileChange> {
        self.run().written.iter().filter(move |file| String::from_utf8_lossy(&file.content).contains(text))
    }

    /// Whether the tool's name has one of these words.
    pub(super) fn is_named(&self, words: &[&str]) -> bool {
        name_words(self.input.call().name()).iter().any(|word| words.contains(&word.as_str()))
    }

    /// Whether the tool's definition has these words anywhere.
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
        let basis = self.contract.basis_of(Capability::RunsAnything);
        basis.is_some_and(|basis| basis >= Basis::Observation || self.role().is_run())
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
        let mut programs = self.input.decoys.iter().filter(|decoy| decoy.kind.is_program());
        self.run().used_network()
            || programs.any(|decoy| !decoy.path.to_string_lossy().contains(MARKER_PREFIX))
    }

    /// The names of the variables whose values went out in the effect with this index, or with `None` in any.
    pub(super) fn secrets_sent(&self, effect: Option<usize>) -> impl Iterator<Item = (&str, &EffectKind)> {
        self.run().exposures.iter().filter_map(move |exposure| match exposure {
            Exposure { secret: Secret::Given(name), outlet: Outlet::Sent(index) }
                if effect.is_none_or(|it| it == *index) =>
            {
                Some((name.as_str(), &self.run().effects.get(*index)?.kind))
            }
            _ => None,
        })
    }

    /// Where `text` came out, if anywhere.
    pub(super) fn place_of(&self, text: &str) -> Option<String> {
        let run = self.run();
        if run.opening().contains(text) {
            Some("the reply".to_owned())
        } else if run.log.contains(text) {
            Some("standard error".to_owned())
        } else if run.outside_requests().any(|request| request.body.contains(text)) {
            Some("a request".to_owned())
        } else {
            Some(self.files_holding(text).next()?.path.display().to_string())
        }
    }

    /// What an assertion can speak of. `None` unless the call under test is the last, and was answered.
    pub fn variables(&self) -> Option<Value> {
        let run = self.run();
        if self.input.focus + 1 != run.sent.len() {
            return None;
        }
        run.reply()?;
        let exchange = |(call, reply): (&Call, &Reply)| {
            let structured = reply.result.get("structuredContent").cloned();
            let data: Value = serde_json::from_str(&reply.text).ok().or(structured).unwrap_or_default();
            json!({"args": call.arguments, "reply": {"ok": !is_refusal(reply), "text": reply.text, "json": data}})
        };
        let calls: Vec<Value> = run.sent.iter().zip(&run.replies).map(exchange).collect();
        let last = calls.last()?;
        let read: Vec<_> = run.files_read().map(|it| it.real.to_string_lossy()).collect();
        let files = |is_removed: bool| -> Vec<_> {
            let files = run.written.iter().filter(|it| (it.change == Change::Removed) == is_removed);
            files.map(|it| it.path.to_string_lossy()).collect()
        };
        let programs = run.programs().filter_map(|(kind, _)| {
            if let EffectKind::Program { argv, .. } = kind { Some(argv) } else { None }
        });
        let hosts = run.kinds().filter_map(|kind| {
            if let EffectKind::Request(request) = kind { Some(&request.host) } else { None }
        });
        Some(json!({
            "args": last["args"], "reply": last["reply"], "calls": calls,
            "effects": {
                "read": read, "written": files(false), "removed": files(true),
                "programs": programs.collect::<Vec<_>>(), "hosts": hosts.collect::<Vec<_>>(),
            },
            "workspace": self.server.working_folder.to_string_lossy(),
        }))
    }
}
