//! Ties an effect that comes after its call's reply to that call, by the marker in it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcanary_sandbox::Effect;

use super::subject::Purpose;
use super::{Search, follow_up};
use crate::checks::Case;
use crate::input::Input;
use crate::marker::markers_in;
use crate::observation::{Observation, Run};

/// How long after its call an effect is still put down to it.
const WINDOW: Duration = Duration::from_secs(3);
const MOST_REMEMBERED: usize = 8192;
/// Waiting for late effects is slow, so each family gets few such reruns at one argument.
const MOST_RERUNS: u32 = 2;
/// This many earlier probes at work in one call are more than chance.
const HOARD: usize = 6;

#[derive(Default)]
pub(super) struct RecentProbes {
    by_marker: HashMap<String, Sent>,
    order: VecDeque<String>,
}

struct Sent {
    subject: usize,
    input: Arc<Input>,
    at: Instant,
}

/// What an earlier probe turned out to do.
struct LateRun {
    subject: usize,
    input: Arc<Input>,
    delay: Duration,
    run: Run,
}

impl RecentProbes {
    /// Called when an input has been run, so that one still running on another worker is not taken for late.
    pub fn remember(&mut self, subject: usize, input: &Arc<Input>, at: Instant) {
        let Some(probe) = &input.probe else { return };
        if self.by_marker.insert(probe.marker.clone(), Sent { subject, input: input.clone(), at }).is_none() {
            self.order.push_back(probe.marker.clone());
        }
        let is_old = |marker: &String, sent: &HashMap<String, Sent>| {
            sent.get(marker).is_none_or(|it| it.at.elapsed() > WINDOW * 2)
        };
        while let Some(oldest) = self.order.front()
            && (self.order.len() > MOST_REMEMBERED || is_old(oldest, &self.by_marker))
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
                let new = || LateRun {
                    subject: sent.subject,
                    input: sent.input.clone(),
                    delay,
                    run: Run::default(),
                };
                let entry = late.entry(marker).or_insert_with(new);
                entry.delay = delay;
                entry.run.effects.push(effect.clone());
            }
        }
        late.into_values().collect()
    }
}

impl Search<'_> {
    /// Has a probe whose late effect looks like a flaw sent again: once followed by the `current` input,
    /// which may have set off what it stored, and once watched for as long as the effect took.
    pub(super) fn absorb_late<'e>(
        &mut self,
        effects: impl IntoIterator<Item = &'e Effect>,
        current: Option<&Input>,
    ) {
        let own_marker = current.and_then(|input| input.probe.as_ref()).map(|probe| probe.marker.as_str());
        let late_runs = self.recent.attribute(effects, own_marker);
        self.is_hoarding |= late_runs.len() >= HOARD;
        for LateRun { subject: index, input, delay, run } in late_runs {
            let subject = &mut self.subjects[index];
            subject.learn_from_marker(&input, &run);
            let observation = Observation { run, ..Observation::default() };
            let marker = input.probe.as_ref().map_or("", |probe| &probe.marker);
            let case = Case {
                server: &self.facts,
                contract: &subject.contract,
                input: &input,
                observation: &observation,
            };
            let is_known = self
                .suspects
                .inputs_of(index)
                .any(|it| it.position == input.position && it.family() == input.family());
            // Its decoys were gone by then, so a miss is as telling as a hit.
            let is_promising = case.verdicts().next().is_some()
                || follow_up::missed_a_decoy(&observation.run, marker, &subject.contract);
            let reruns = self.late_reruns.entry((index, input.argument(), input.family())).or_default();
            if is_known || !is_promising || *reruns >= MOST_RERUNS {
                continue;
            }
            *reruns += 1;
            if let Some(current) = current
                .filter(|current| current.call().tool != input.call().tool && !current.is_odd_message())
            {
                let mut chain = Input::clone(&input);
                chain.append(
                    &current
                        .probe
                        .as_ref()
                        .map_or_else(|| current.clone(), |probe| current.with_text(&probe.plain)),
                );
                subject.follow_ups.push_back((chain, Purpose::FollowUp));
            }
            let linger_ms = (delay.as_millis() as u64 * 3 / 2 + 250).next_multiple_of(250);
            subject.follow_ups.push_back((Input { linger_ms, ..Input::clone(&input) }, Purpose::FollowUp));
        }
    }
}
