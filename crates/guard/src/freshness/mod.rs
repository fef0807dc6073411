//! Remembers what an agent has read, so that a write that rests on a read can have it repeated first.
//! This narrows the window that Mind the Gap (arXiv 2508.17155) describes, and does not close it.

mod compare;
mod pairs;

use std::collections::VecDeque;

pub(crate) use self::compare::has_changed;
use crate::guard::Call;
use crate::policy::Policy;

const MOST_READINGS: usize = 32;
/// Each costs a call before the write, and one after.
const MOST_REPEATS: usize = 4;
const LARGEST_ANSWER: usize = 128 << 10;

#[derive(Clone)]
pub(crate) struct Reading {
    pub call: Call,
    pub answer: String,
    /// In milliseconds since 1970.
    pub at: u64,
}

impl Reading {
    pub fn new(call: &Call, answer: &str) -> Self {
        let answer = match answer.len() > LARGEST_ANSWER {
            true => format!(
                "{}\n{}",
                &answer[..answer.floor_char_boundary(LARGEST_ANSWER)],
                crate::digest(answer)
            ),
            false => answer.to_owned(),
        };
        Self { call: call.clone(), answer, at: crate::now_ms() }
    }
}

/// The latest first.
#[derive(Default)]
pub(crate) struct Readings(VecDeque<Reading>);

impl Readings {
    pub fn remember(&mut self, reading: Reading, policy: &Policy) {
        let callee = &reading.call.callee;
        if callee.is_repeatable() || policy.pairs().iter().any(|pair| pair.read == callee.name) {
            self.forget(&reading.call);
            self.0.truncate(MOST_READINGS - 1);
            self.0.push_front(reading);
        }
    }

    pub fn forget(&mut self, call: &Call) {
        self.0.retain(|it| it.call.callee.name != call.callee.name || it.call.arguments != call.arguments);
    }

    /// Those that the write rests on, the closest first. Any beyond the limit come second.
    pub fn behind(&self, write: &Call, policy: &Policy) -> (Vec<Reading>, Vec<Reading>) {
        let mut found: Vec<_> = self
            .0
            .iter()
            .filter_map(|reading| Some((pairs::bond(reading, write, policy)?, reading)))
            .collect();
        found.sort_by_key(|(bond, _)| *bond);
        let mut closest: Vec<Reading> = found.into_iter().map(|(_, reading)| reading.clone()).collect();
        let rest = closest.split_off(closest.len().min(MOST_REPEATS));
        (closest, rest)
    }
}
