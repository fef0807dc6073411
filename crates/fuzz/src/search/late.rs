//! Ties an effect that comes after its call's reply to that call, by the marker in it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcanary_sandbox::Effect;

use crate::input::{Input, markers_in};
use crate::observation::Run;

/// How long after its call an effect is still put down to it.
const WINDOW: Duration = Duration::from_secs(3);
const MOST_REMEMBERED: usize = 8192;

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
pub(super) struct LateRun {
    pub subject: usize,
    pub input: Arc<Input>,
    pub delay: Duration,
    pub run: Run,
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
    pub fn attribute(&self, effects: &[Effect], own: Option<&str>) -> Vec<LateRun> {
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
