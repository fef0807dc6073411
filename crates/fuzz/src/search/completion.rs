//! Tells when a search with no budget is done: every tool has had its first round, and nothing new has come of late.

use std::time::Duration;

/// A search goes on for this long after its last yield, or for one part in so many of the time before that.
const MIN_QUIET: Duration = Duration::from_secs(4);
const QUIET_PARTS: u32 = 4;
/// Coverage trickles in for ever, so it is a yield only when it has grown by one part in so many.
const COVERAGE_PARTS: usize = 20;

/// When the search last got anywhere. All times are the search's own.
#[derive(Default)]
pub(super) struct Completion {
    /// When no tool was first seen to be owed any of its first round.
    pub first_round_ended: Option<Duration>,
    last_yield: Duration,
    coverage_at_yield: usize,
    /// How many tasks of first rounds have been run.
    pub tasks_done: u32,
}

impl Completion {
    /// For a tool that was reached, or a new kind of finding.
    pub fn note_yield(&mut self, now: Duration) {
        self.last_yield = now;
    }

    pub fn note_coverage(&mut self, now: Duration, coverage: usize) {
        if coverage > self.coverage_at_yield + self.coverage_at_yield / COVERAGE_PARTS {
            (self.last_yield, self.coverage_at_yield) = (now, coverage);
        }
    }

    fn quiet_until(&self, first_round_ended: Duration) -> Duration {
        let since = self.last_yield.max(first_round_ended);
        since + MIN_QUIET.max(since / QUIET_PARTS)
    }

    pub fn has_gone_quiet(&self, now: Duration) -> bool {
        self.first_round_ended.is_some_and(|ended| now >= self.quiet_until(ended))
    }

    /// When it will end if nothing more is found, at the pace so far. `None` while there is too little to go by.
    pub fn estimate(&self, now: Duration, tasks_left: usize) -> Option<Duration> {
        let at_this_pace = || Some(now + now.checked_div(self.tasks_done)?.saturating_mul(tasks_left as u32));
        Some(self.quiet_until(self.first_round_ended.or_else(at_this_pace)?).max(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    #[test]
    fn it_ends_a_while_after_the_first_round_and_the_last_yield() {
        let mut completion = Completion::default();
        assert!(!completion.has_gone_quiet(at(500)));
        completion.first_round_ended = Some(at(2));
        assert!(!completion.has_gone_quiet(at(5)) && completion.has_gone_quiet(at(6)));
        completion.note_coverage(at(40), 100);
        completion.note_coverage(at(49), 104);
        assert!(!completion.has_gone_quiet(at(49)) && completion.has_gone_quiet(at(50)));
    }

    #[test]
    fn the_estimate_goes_by_the_pace_of_the_first_round() {
        assert_eq!(Completion::default().estimate(at(1), 300), None);
        let completion = Completion { tasks_done: 100, ..Completion::default() };
        assert_eq!(completion.estimate(at(10), 300), Some(at(50)));
    }
}
