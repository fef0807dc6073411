//! Remembers what an agent has read, so that a write that rests on a read can have it repeated first.
//! This narrows the window that Mind the Gap (arXiv 2508.17155) describes, and does not close it.

mod compare;
mod files;
mod pairs;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use self::compare::has_changed;
pub(crate) use self::files::spares_change;
use crate::call::Call;
use crate::policy::Policy;

const MAX_READINGS: usize = 32;
/// Each costs a call before the write, and one after.
const MAX_REPEATS: usize = 4;
const MAX_ANSWER_BYTES: usize = 128 << 10;

/// A read, and the answer that it got.
pub(crate) struct Reading {
    pub call: Call,
    pub answer: String,
    /// In milliseconds since 1970.
    pub at: u64,
}

impl Reading {
    pub fn new(call: &Call, answer: &str) -> Self {
        let start = &answer[..answer.floor_char_boundary(MAX_ANSWER_BYTES)];
        let is_cut = start.len() < answer.len();
        let answer =
            if is_cut { format!("{start}\n{}", crate::ids::digest(answer)) } else { start.to_owned() };
        Self { call: call.clone(), answer, at: crate::clock::now_ms() }
    }
}

/// Whether the guard may make this call again of its own accord.
pub(crate) fn may_repeat(call: &Call, policy: &Policy) -> bool {
    call.callee.is_repeatable() || policy.pairs().iter().any(|pair| pair.read == call.tool())
}

/// The reads that a write rests on.
#[derive(Default)]
pub(crate) struct ReadsBehind {
    /// Those that are repeated, the closest first.
    pub closest: Vec<Arc<Reading>>,
    /// Those beyond the limit.
    pub others: Vec<Arc<Reading>>,
}

/// The latest reads that may be repeated, the latest first.
#[derive(Default)]
pub(crate) struct Readings(VecDeque<Arc<Reading>>);

impl Readings {
    pub fn remember(&mut self, reading: Reading) {
        self.forget(&reading.call);
        self.0.truncate(MAX_READINGS - 1);
        self.0.push_front(Arc::new(reading));
    }

    pub fn forget(&mut self, call: &Call) {
        self.0.retain(|it| it.call.tool() != call.tool() || it.call.arguments != call.arguments);
    }

    pub fn behind(&self, write: &Call, policy: &Policy) -> ReadsBehind {
        let bonded =
            self.0.iter().filter_map(|reading| Some((pairs::bond(reading, write, policy)?, reading)));
        let mut found: Vec<_> = bonded.collect();
        found.sort_by_key(|(bond, _)| *bond);
        let mut closest: Vec<_> = found.into_iter().map(|(_, reading)| reading.clone()).collect();
        let others = closest.split_off(closest.len().min(MAX_REPEATS));
        ReadsBehind { closest, others }
    }
}
