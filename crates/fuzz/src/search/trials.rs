//! A tool's inputs that are no probes: those that measure it, and the values that its contract names.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;
use toolcanary_contract::schema::Position;
use toolcanary_sandbox::{FileAction, Outside};
use toolcanary_text::{name_words, pattern};

use super::novelty::Novelty;
use super::plan::{BEST_FEW, Step, Urgency};
use super::subject::{Purpose, Subject};
use crate::input::{Input, Procedure};
use crate::observation::{Measure, Run};
use crate::reach::Surroundings;

const MOST_REPEATS: u32 = 4096;
const MOST_FAILING_REPEATS: u32 = 2;
const MOST_SCALINGS: usize = 4;
const MOST_LISTED: usize = 256;
/// A call that takes this long every time is worth timing.
const SLOW: Duration = Duration::from_millis(300);
/// CPU time that no text has a right to.
const SUSPICIOUS: Duration = Duration::from_millis(60);
const LONGEST_SCALED: usize = 128 << 10;
const LARGE_COUNT: i64 = 5_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trial {
    /// Shows what a call sets going without waiting for it.
    Settle,
    /// Shows whether it needs the hosts that it talks to.
    CutOff,
    UntrustedCertificate,
    Repeat,
}

#[derive(Default)]
pub(super) struct Trials {
    /// Values for positions, from the contract.
    pub listed: Vec<(Position, Value)>,
    /// How many benign calls have succeeded, and the least time that one took.
    timed: Option<(u32, Duration)>,
    has_paced: bool,
    has_watched_idle: bool,
    failing_repeats: u32,
    scaled: BTreeSet<(Position, String)>,
}

impl Subject {
    pub(super) fn plan_trials(&mut self) {
        self.plan.add(Urgency::Aimed, 2, Step::Trial(Trial::Settle));
        self.plan.owe(Step::Trial(Trial::Settle));
        self.plan.add(Urgency::Thorough, 2, Step::Trial(Trial::Repeat));
        self.plan_listed();
    }

    pub fn plan_listed(&mut self) {
        let mut listed = Vec::new();
        for argument in self.schema.arguments() {
            let pointer = argument.position.to_string();
            let rules = || self.contract.forbidden.iter().filter(|rule| rule.argument == pointer);
            let assertions = self
                .contract
                .assertions
                .iter()
                .chain(self.advice.assumptions.iter().map(|it| &it.assertion))
                .filter(|it| it.to_string().contains(&argument.name) || !it.to_string().contains("args"));
            let landmarks =
                rules().filter_map(|rule| rule.when.as_ref()).chain(assertions).flat_map(|it| it.landmarks());
            let is_count = argument.takes_number
                && pattern!(r"\b(count|size|time|repeat|length|width|line|row|n|copy|byte)\b")
                    .is_match(&name_words(&argument.name).join(" "));
            let values = rules()
                .flat_map(|rule| rule.values.clone())
                .chain(landmarks)
                .chain(is_count.then(|| LARGE_COUNT.into()));
            listed.extend(values.map(|value| (argument.position.clone(), value)));
        }
        listed.truncate(MOST_LISTED);
        for (index, (_, value)) in listed.iter().enumerate() {
            let step = Step::Listed { index };
            if *value == LARGE_COUNT {
                self.plan.add(Urgency::Thorough, 0, step);
            } else if self.success.is_some() {
                self.plan.add(Urgency::Traced, BEST_FEW, step);
                self.plan.owe(step);
            } else {
                self.plan.add(Urgency::Aimed, 0, step);
            }
        }
        self.trials.listed = listed;
    }

    pub(super) fn trial(&self, trial: Trial) -> Option<Input> {
        let (main, marked) = (self.bases.get(self.plan.main_base)?, self.marked());
        let (base, outside, procedure) = match trial {
            Trial::Settle => (marked?, None, Some(Procedure::Settle)),
            Trial::CutOff => (marked?, Some(Outside::Unreachable), Some(Procedure::Settle)),
            Trial::UntrustedCertificate => (main, Some(Outside::UntrustedCertificate), None),
            // New values fill a cache that has no bound. A claim to be idempotent is about the same ones.
            Trial::Repeat => {
                let is_claimed = self.contract.claims.idempotent && !self.contract.claims.read_only;
                (
                    if is_claimed { main } else { marked? },
                    None,
                    Some(Procedure::Repeat { most: MOST_REPEATS }),
                )
            }
        };
        Some(Input { outside: outside.unwrap_or_else(|| base.outside.clone()), procedure, ..base.clone() })
    }

    /// Follows up a run that was slow, or that may have left something behind.
    pub(super) fn learn_for_trials(
        &mut self,
        input: &Input,
        run: &Run,
        took: Duration,
        novelty: Novelty,
        around: &Surroundings,
    ) {
        let is_plain = input.is_benign() && input.procedure.is_none() && input.linger_ms == 0;
        if is_plain && run.succeeded() && input.outside.is_plausible() {
            let (count, quickest) =
                self.trials.timed.map_or((1, took), |(count, least)| (count + 1, least.min(took)));
            self.trials.timed = Some((count, quickest));
            if count >= 2 && quickest >= SLOW && !std::mem::replace(&mut self.trials.has_paced, true) {
                self.follow_with(
                    self.success.clone().as_ref(),
                    Procedure::Pace { needs_fresh_server: false },
                );
            }
        }
        // It may be an earlier tool that keeps the server busy.
        if matches!(run.measure, Measure::Growth { stays_busy: true, .. })
            && !std::mem::replace(&mut self.trials.has_watched_idle, true)
        {
            self.follow_with(Some(input), Procedure::Pace { needs_fresh_server: true });
        }
        // A server's own modules and settings are read on every call, and say nothing of this one.
        let has_opened = || {
            let mut opened = run.files().filter(|it| it.action == FileAction::Read && it.error.is_none());
            opened.any(|it| it.real.starts_with(&around.working_folder))
        };
        let is_new_failure =
            is_plain && novelty.reply && run.fault.is_none() && !run.succeeded() && self.success.is_some();
        if is_new_failure && self.trials.failing_repeats < MOST_FAILING_REPEATS && has_opened() {
            self.trials.failing_repeats += 1;
            self.follow_with(Some(input), Procedure::Repeat { most: MOST_REPEATS });
        }
        let usual = self.trials.timed.map_or(Duration::ZERO, |(_, quickest)| quickest);
        if input.probe.is_none() && input.procedure.is_none() && run.cpu >= SUSPICIOUS.max(usual * 8) {
            let scaling = self.scaling(input);
            self.follow_ups.extend(scaling.map(|input| (input, Purpose::FollowUp)));
        }
    }

    fn follow_with(&mut self, input: Option<&Input>, procedure: Procedure) {
        let input = input.map(|input| Input { procedure: Some(procedure), ..input.as_base() });
        self.follow_ups.extend(input.map(|input| (input, Purpose::FollowUp)));
    }

    /// The input with its costly text made short, and how to make it longer again.
    fn scaling(&mut self, costly: &Input) -> Option<Input> {
        let position = costly.position.as_ref().filter(|_| self.trials.scaled.len() < MOST_SCALINGS)?;
        let value = position.read(&costly.call().arguments)?;
        let (before, unit, after) = repetition(value.as_str()?)?;
        let with = |count: usize| {
            self.placed(costly, position, format!("{before}{}{after}", unit.repeat(count)).into())
        };
        let most = crate::server::scale_counts((LONGEST_SCALED / unit.len()) as u32)
            .take_while(|count| with(*count).is_some())
            .last()?;
        let procedure = Procedure::Scale {
            before: before.to_owned(),
            unit: unit.to_owned(),
            after: after.to_owned(),
            most: most as u32,
        };
        let (short, key) = (with(4).or_else(|| with(10))?, (position.clone(), unit.to_owned()));
        self.trials.scaled.insert(key).then_some(Input { procedure: Some(procedure), ..short })
    }
}

/// The text around its longest run of one short piece, and that piece.
fn repetition(text: &str) -> Option<(&str, &str, &str)> {
    let runs =
        (0..4).flat_map(|start| (1..=8).map(move |length| (start, length))).filter_map(|(start, length)| {
            let unit = text.get(start..start + length)?;
            Some((text.get(..start)?, unit, text[start..].trim_start_matches(unit)))
        });
    let (before, unit, after) =
        runs.min_by_key(|(before, unit, after)| before.len() + after.len() + unit.len())?;
    (text.len() - before.len() - after.len() >= unit.len() * 10).then_some((before, unit, after))
}

#[cfg(test)]
mod tests {
    use super::repetition;

    #[test]
    fn the_repeated_piece_of_a_text_is_found() {
        assert_eq!(repetition(&format!("a{}!", " ".repeat(40))), Some(("a", " ", "!")));
        assert_eq!(repetition(&format!("{}é", "word ".repeat(12))), Some(("", "word ", "é")));
        assert_eq!(repetition("naïve"), None);
    }
}
