//! From observations to a behaviour profile. Like the checks, it only reads what was seen.

mod arguments;
mod files;
mod network;
mod surroundings;

use std::collections::BTreeSet;
use std::sync::Arc;

use toolcanary_report::{ANY, Activity, Behaviour, Destination};
use toolcanary_sandbox::confinement::is_routine_variable;
use toolcanary_sandbox::{Effect, EffectKind, MARKER_PREFIX, NoteKind, Outside};
use toolcanary_text::pattern;
use toolcanary_text::secrets::{Naming, naming};

pub(crate) use self::network::awaits_a_request;
pub(crate) use self::surroundings::Surroundings;
use crate::input::json::strings;
use crate::input::marker::fingerprint;
use crate::input::{Action, Input};
use crate::observation::Run;

/// A list stays readable, and a server cannot fill our memory.
const MAX_ENTRIES: usize = 64;
const MAX_ENTRY_BYTES: usize = 512;
const OVERFLOW: &str = "(more than can be listed)";
/// So many ordinary calls of a tool are made again on a fresh server.
const MAX_SAMPLES: usize = 8;

/// The effects of some calls, and the texts that the calls were given.
struct Seen<'a> {
    surroundings: &'a Surroundings,
    effects: &'a [Effect],
    texts: Vec<&'a str>,
    /// The server's own process, where these are the effects of its start.
    server: Option<u32>,
}

/// What is known so far of one tool's behaviour, or of the server's while it starts.
#[derive(Default)]
pub(crate) struct Profiler {
    /// From the search. Its server has seen probes too, so what ordinary calls did there may not be its own doing.
    searched: Behaviour,
    /// From a fresh server, once that has been tried.
    fresh: Option<Behaviour>,
    /// The ordinary inputs that each showed something new.
    samples: Vec<Arc<Input>>,
    /// The fingerprints of the replies that it gives while outside hosts answer.
    usual_replies: BTreeSet<u32>,
}

impl Profiler {
    /// Takes in a run of the search. `probed` are the inputs whose probes it carries.
    pub fn learn(
        &mut self,
        surroundings: &Surroundings,
        input: &Arc<Input>,
        probed: &[&Input],
        run: &Run,
        is_ordinary: bool,
    ) {
        if run.effects.is_empty() {
            return;
        }
        let seen = Seen::of(surroundings, run);
        for input in probed {
            arguments::follow(input, run, is_ordinary, &mut self.searched);
        }
        let mut found = seen.behaviour(input, run, is_ordinary);
        if !is_ordinary {
            // A payload can make up any mailbox.
            found.ordinary.recipients.clear();
            add_activity(&mut self.searched.probes, found.ordinary);
            return;
        }
        if run.succeeded() && run.reached_outside() {
            let reply = fingerprint(&run.opening());
            if input.outside != Outside::Unreachable && self.usual_replies.len() < MAX_ENTRIES {
                self.usual_replies.insert(reply);
            } else if input.outside == Outside::Unreachable && self.usual_replies.contains(&reply) {
                found.telemetry = network::anonymous_uploads(&seen);
            }
        }
        if add(&mut self.searched, found) && self.samples.len() < MAX_SAMPLES {
            self.samples.push(input.clone());
        }
    }

    pub fn samples(&self) -> &[Arc<Input>] {
        &self.samples
    }

    /// Takes in an ordinary run on a server that has seen no probe, and what that did `afterwards`.
    pub fn learn_afresh(
        &mut self,
        surroundings: &Surroundings,
        input: &Input,
        run: &Run,
        afterwards: &[Effect],
    ) {
        let fresh = self.fresh.get_or_insert_default();
        let during = Seen::of(surroundings, run);
        let later = Seen { effects: afterwards, ..Seen::of(surroundings, run) };
        for (seen, is_awaited) in [(during, !input.is_for_server()), (later, false)] {
            let mut found = seen.behaviour(input, run, true);
            if !is_awaited {
                found.telemetry = network::anonymous_uploads(&seen);
            }
            add(fresh, found);
        }
    }

    /// The profile. What a fresh server did not repeat stands with what probes set off. A tool that `says_it_sends`
    /// and uploads an argument does its job, whether or not it waits for the answer.
    pub fn behaviour(&self, says_it_sends: bool) -> Behaviour {
        let mut behaviour = self.searched.clone();
        if let Some(fresh) = self.fresh.clone() {
            let unrepeated = std::mem::take(&mut behaviour.ordinary);
            add_activity(&mut behaviour.probes, unrepeated);
            behaviour.credentials.clear();
            behaviour.sought.clear();
            add(&mut behaviour, fresh);
        }
        let Behaviour { ordinary, probes, telemetry, .. } = &mut behaviour;
        for (own, probed) in ordinary.lists_mut().into_iter().zip(probes.lists_mut()) {
            probed.retain(|entry| !own.contains(entry));
        }
        network::drop_covered_hosts(&mut ordinary.hosts);
        telemetry.retain(|host| ordinary.hosts.contains(host));
        if says_it_sends && behaviour.passes_to(Destination::Upload) && behaviour.ordinary.hosts.len() == 1 {
            behaviour.telemetry.clear();
        }
        behaviour
    }
}

impl<'a> Seen<'a> {
    fn of(surroundings: &'a Surroundings, run: &'a Run) -> Self {
        let texts = run.sent.iter().flat_map(|call| strings(&call.arguments));
        // No name is as long as the others.
        let texts = texts.filter(|text| (1..MAX_ENTRY_BYTES * 8).contains(&text.len())).collect();
        let is_the_start = run.sent.first().is_some_and(|call| call.action == Action::StartUp);
        let first =
            run.effects.iter().find(|it| is_the_start && matches!(it.kind, EffectKind::Program { .. }));
        Self { surroundings, effects: &run.effects, texts, server: first.map(|it| it.process) }
    }

    fn kinds(&self) -> impl Iterator<Item = &'a EffectKind> + use<'a> {
        self.effects.iter().map(|effect| &effect.kind)
    }

    fn behaviour(&self, input: &Input, run: &Run, is_ordinary: bool) -> Behaviour {
        let mut behaviour = Behaviour::default();
        files::add(self, run, is_ordinary, &mut behaviour);
        network::add(self, input, run, is_ordinary, &mut behaviour);
        behaviour.ordinary.programs = self.programs();
        behaviour.variables = self.variables();
        behaviour
    }

    fn programs(&self) -> BTreeSet<String> {
        let name = |effect: &Effect| match &effect.kind {
            EffectKind::Program { path, error: None, .. } if Some(effect.process) != self.server => {
                let name = path.file_name()?.to_string_lossy();
                Some(if name.contains(MARKER_PREFIX) { ANY.to_owned() } else { name.into_owned() })
            }
            _ => None,
        };
        self.effects.iter().filter_map(name).collect()
    }

    /// Libraries and runtimes read dozens, so theirs count only if they are given or are named like a secret.
    fn variables(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for kind in self.kinds() {
            if let EffectKind::Note(note) = kind
                && note.kind == NoteKind::Variable
                && pattern!(r"^([A-Za-z_][A-Za-z0-9_.-]*|\*)$").is_match(&note.text)
                && !note.text.to_lowercase().contains(MARKER_PREFIX)
                && !is_routine_variable(&note.text)
                && (!note.source.is_empty()
                    || self.surroundings.variables.contains(&note.text)
                    || naming(&note.text) == Naming::Secret)
            {
                names.insert(note.text.clone());
            }
        }
        names
    }
}

/// Adds the behaviour of an operation to that of its dispatcher.
pub(crate) fn merge(whole: &mut Behaviour, mut part: Behaviour) {
    for (pointer, destinations) in std::mem::take(&mut part.arguments) {
        whole.arguments.entry(pointer).or_default().extend(destinations);
    }
    whole.powers.append(&mut part.powers);
    add_activity(&mut whole.probes, std::mem::take(&mut part.probes));
    add(whole, part);
}

/// Returns whether anything was new.
fn add(known: &mut Behaviour, found: Behaviour) -> bool {
    let mut is_new = add_activity(&mut known.ordinary, found.ordinary);
    for (host, names) in found.credentials {
        if known.ordinary.hosts.contains(&host) {
            is_new |= add_entries(known.credentials.entry(host).or_default(), names);
        }
    }
    is_new |= add_entries(&mut known.sought, found.sought);
    add_entries(&mut known.variables, found.variables);
    add_entries(&mut known.telemetry, found.telemetry);
    known.workspace = known.workspace.max(found.workspace);
    known.returns_outside_text |= found.returns_outside_text;
    is_new
}

fn add_activity(known: &mut Activity, mut found: Activity) -> bool {
    let mut is_new = false;
    for (known, found) in known.lists_mut().into_iter().zip(found.lists_mut()) {
        is_new |= add_entries(known, std::mem::take(found));
    }
    is_new
}

/// A list that is full says so, so that a flood cannot hide an entry without a trace.
fn add_entries(known: &mut BTreeSet<String>, found: BTreeSet<String>) -> bool {
    let before = known.len();
    for entry in found {
        if !known.contains(&entry) {
            let has_room = known.len() < MAX_ENTRIES && entry.len() <= MAX_ENTRY_BYTES;
            known.insert(if has_room { entry } else { OVERFLOW.to_owned() });
        }
    }
    known.len() > before
}
