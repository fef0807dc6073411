//! Ties an effect that comes after its call's reply to that call, by the marker in it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcanary_sandbox::Effect;

use super::candidates::Candidates;
use super::jobs::follow_up::missed_a_decoy;
use super::targets::Targets;
use super::tool::learn_from_marker;
use super::work::Target;
use crate::input::Input;
use crate::input::marker::markers_in;
use crate::observation::{Observation, Run};

/// How long after its call an effect is still put down to it.
const WINDOW: Duration = Duration::from_secs(3);
/// More probes than the quickest server takes in that time.
const MAX_REMEMBERED: usize = 8192;
/// Waiting for late effects is slow, so each family gets few such reruns at one argument.
const MAX_RERUNS: u32 = 2;
/// This many earlier probes at work in one call are more than chance.
const MANY_PROBES: usize = 6;
/// A rerun is watched for half as long again as the effect took, rounded up to this with one step to spare.
const LINGER_STEP_MS: u64 = 250;

/// The probes of the last few seconds, by their markers.
#[derive(Default)]
pub(super) struct LateEffects {
    by_marker: HashMap<String, Sent>,
    order: VecDeque<String>,
    /// By tool, argument and family.
    reruns: HashMap<(usize, String, String), u32>,
    /// Whether the server keeps what it is sent and acts on all of it later, so that old probes pile up.
    pub replays_stored_inputs: bool,
}

struct Sent {
    tool: usize,
    input: Arc<Input>,
    at: Instant,
}

/// What an earlier probe turned out to do.
struct LateRun {
    tool: usize,
    input: Arc<Input>,
    delay: Duration,
    run: Run,
}

impl LateEffects {
    /// Called when an input has been run, so that one still running on another worker is not taken for late.
    pub fn remember(&mut self, tool: usize, input: &Arc<Input>, at: Instant) {
        let Some(probe) = &input.probe else { return };
        if self.by_marker.insert(probe.marker.clone(), Sent { tool, input: input.clone(), at }).is_none() {
            self.order.push_back(probe.marker.clone());
        }
        let is_old = |sent: &Sent| sent.at.elapsed() > WINDOW * 2;
        while let Some(oldest) = self.order.front()
            && (self.order.len() > MAX_REMEMBERED || self.by_marker.get(oldest).is_none_or(is_old))
        {
            self.by_marker.remove(oldest);
            self.order.pop_front();
        }
    }

    /// Groups the effects that carry another marker than `own` by the probe that they belong to.
    fn attribute<'e>(
        &self,
        effects: impl IntoIterator<Item = &'e Effect>,
        own: Option<&str>,
    ) -> Vec<LateRun> {
        let mut late: BTreeMap<&str, LateRun> = BTreeMap::new();
        for effect in effects {
            let texts = effect.kind.texts();
            let mut markers =
                texts.iter().flat_map(|text| markers_in(text)).filter(|marker| Some(*marker) != own);
            let Some((marker, sent)) = markers.find_map(|marker| self.by_marker.get_key_value(marker)) else {
                continue;
            };
            let delay = effect.at.saturating_duration_since(sent.at);
            if delay <= WINDOW {
                let new =
                    || LateRun { tool: sent.tool, input: sent.input.clone(), delay, run: Run::default() };
                let entry = late.entry(marker).or_insert_with(new);
                entry.delay = delay;
                entry.run.effects.push(effect.clone());
            }
        }
        late.into_values().collect()
    }

    /// Has a probe whose late effect looks like a flaw sent again: once followed by the `current` input,
    /// which may have set off what it stored, and once watched for as long as the effect took.
    pub fn absorb<'e>(
        &mut self,
        effects: impl IntoIterator<Item = &'e Effect>,
        current: Option<&Input>,
        targets: &mut Targets,
        candidates: &Candidates,
    ) {
        let own_marker = current.and_then(|input| input.probe.as_ref()).map(|probe| probe.marker.as_str());
        let late_runs = self.attribute(effects, own_marker);
        self.replays_stored_inputs |= late_runs.len() >= MANY_PROBES;
        for LateRun { tool, input, delay, run } in late_runs {
            let Some(probe) = &input.probe else { continue };
            learn_from_marker(&mut targets.tools[tool].spec.contract, &input, &run);
            let observation = Observation { run, ..Observation::default() };
            let case = targets.case(Target::Tool(tool), &input, &observation);
            let is_alike = |it: &Input| it.position == input.position && it.family() == input.family();
            let is_known = candidates.inputs_of(tool).any(is_alike);
            // The probe's decoys had been taken away by then, so a search for one in vain counts too.
            let is_promising = case.verdicts().next().is_some()
                || missed_a_decoy(&observation.run, &probe.marker, case.contract);
            let reruns = self.reruns.entry((tool, input.argument(), probe.family.clone())).or_default();
            if is_known || !is_promising || *reruns >= MAX_RERUNS {
                continue;
            }
            *reruns += 1;
            if let Some(current) = current
                && current.call().action != input.call().action
                && !current.is_malformed()
            {
                let mut chain = Input::clone(&input);
                chain.append(&current.with_text(current.probe.as_ref().map_or("", |probe| &probe.plain)));
                targets.tools[tool].follow_up([chain]);
            }
            let linger_ms =
                (delay.as_millis() as u64 * 3 / 2 + LINGER_STEP_MS).next_multiple_of(LINGER_STEP_MS);
            targets.tools[tool].follow_up([Input { linger_ms, ..Input::clone(&input) }]);
        }
    }
}
