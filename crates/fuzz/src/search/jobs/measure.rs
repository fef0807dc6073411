//! Follows up a run that was slow, or that may have left something behind, with a procedure that measures it.

use std::collections::BTreeSet;
use std::time::Duration;

use toolcanary_contract::schema::Position;

use crate::checks::family_of;
use crate::generate::ToolSpec;
use crate::input::{Input, Procedure, scale_counts};
use crate::observation::{Measurement, Run};
use crate::search::novelty::Novelty;

/// Enough for the slowest leak that is reported to show. The procedure stops sooner if nothing grows.
const MAX_REPEATS: u32 = 4096;
/// Each of these procedures takes seconds, so a tool gets few.
const MAX_FAILURES_REPEATED: u32 = 2;
const MAX_SCALINGS: usize = 4;
/// A call that takes this long every time is worth timing.
const SLOW: Duration = Duration::from_millis(300);
/// A text is worth scaling if it costs this much CPU time, and this many times as much as the tool's quickest call.
const SUSPICIOUS: Duration = Duration::from_millis(60);
const SUSPICIOUS_FACTOR: u32 = 8;
const MAX_SCALED_BYTES: usize = 128 << 10;

/// What one tool's calls have taken, and which procedures it has had.
#[derive(Default)]
pub(in crate::search) struct MeasureJob {
    /// How many benign calls have succeeded, and the least time that one took.
    timed: u32,
    quickest: Duration,
    has_measured_latency: bool,
    has_watched_idle: bool,
    failures_repeated: u32,
    scaled: BTreeSet<(Position, String)>,
}

impl MeasureJob {
    /// The inputs that this run calls for. `success` is the tool's first benign call that succeeded.
    pub fn learn(
        &mut self,
        spec: &ToolSpec,
        success: Option<&Input>,
        input: &Input,
        run: &Run,
        took: Duration,
        novelty: Novelty,
    ) -> Vec<Input> {
        let timing = |input: &Input, needs_fresh_server| Input {
            procedure: Some(Procedure::MeasureLatency { needs_fresh_server }),
            ..input.as_base()
        };
        let mut inputs = Vec::new();
        let is_plain = input.is_benign() && input.procedure.is_none() && input.linger_ms == 0;
        if is_plain && run.succeeded() && input.outside.is_plausible() {
            self.quickest = if self.timed == 0 { took } else { self.quickest.min(took) };
            self.timed += 1;
            // A first call may be slow only because it loads code.
            if self.timed >= 2 && self.quickest >= SLOW && !self.has_measured_latency {
                self.has_measured_latency = true;
                inputs.extend(success.map(|success| timing(success, false)));
            }
        }
        // It may be an earlier tool that keeps the server busy.
        if matches!(run.measurement, Measurement::Growth { stays_busy: true, .. }) && !self.has_watched_idle {
            self.has_watched_idle = true;
            inputs.push(timing(input, true));
        }
        let is_new_failure = is_plain && novelty.reply && run.fault.is_none() && !run.succeeded();
        // A server's own modules and settings are read on every call, and say nothing of this one.
        let read_data = || run.files_read().any(|it| it.real.starts_with(&spec.env.working_folder));
        if is_new_failure
            && success.is_some()
            && self.failures_repeated < MAX_FAILURES_REPEATED
            && read_data()
        {
            self.failures_repeated += 1;
            inputs.push(repeated(input));
        }
        let is_costly = run.cpu >= SUSPICIOUS.max(self.quickest * SUSPICIOUS_FACTOR);
        let may_grow = input.probe.is_none() || family_of(input).is_some_and(|family| family.swells);
        if is_costly && may_grow && input.procedure.is_none() && self.scaled.len() < MAX_SCALINGS {
            inputs.extend(self.scaling(spec, input));
        }
        inputs
    }

    /// The input with its costly text made short, and how to make it longer again.
    fn scaling(&mut self, spec: &ToolSpec, costly: &Input) -> Option<Input> {
        let position = costly.position.as_ref()?;
        let value = position.read(&costly.call().arguments)?;
        let (before, unit, after) = repetition(value.as_str()?)?;
        let with =
            |count| spec.placed(costly, position, format!("{before}{}{after}", unit.repeat(count)).into());
        let counts = scale_counts((MAX_SCALED_BYTES / unit.len()) as u32);
        let max = counts.take_while(|count| with(*count).is_some()).last()? as u32;
        // The schema may ask for more than a few units.
        let short = with(4).or_else(|| with(10))?;
        if !self.scaled.insert((position.clone(), unit.to_owned())) {
            return None;
        }
        let [before, unit, after] = [before, unit, after].map(str::to_owned);
        Some(Input { procedure: Some(Procedure::Scale { before, unit, after, max }), probe: None, ..short })
    }
}

/// The input's last call again and again.
pub(in crate::search) fn repeated(input: &Input) -> Input {
    Input { procedure: Some(Procedure::Repeat { max: MAX_REPEATS }), ..input.as_base() }
}

/// The text around its longest run of one short piece, and that piece. The run must start within the first few bytes,
/// and be ten pieces long.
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
