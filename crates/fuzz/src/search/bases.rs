//! The benign inputs of one tool, which its probes are put into.

use crate::input::Input;
use crate::observation::Run;

/// A busy server has many effects whatever it is sent, so more than this is no sign of progress.
const MAX_COUNTED_EFFECTS: usize = 20;

/// A tool's bases. Tasks name them by their index.
#[derive(Default)]
pub(super) struct Bases {
    pub all: Vec<Input>,
    /// The index of the one that gets every probe, and that variants and edge values start from.
    pub main: usize,
    /// The first input that succeeded.
    pub success: Option<Input>,
    /// The failed attempt that got furthest, and how far.
    furthest: Option<(usize, Input)>,
}

impl Bases {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn main_base(&self) -> Option<&Input> {
        self.all.get(self.main)
    }

    pub fn has_success(&self) -> bool {
        self.success.is_some()
    }

    /// The benign input that got furthest, whether or not it succeeded.
    pub fn best(&self) -> Option<&Input> {
        self.success.as_ref().or(self.best_failure())
    }

    pub fn best_failure(&self) -> Option<&Input> {
        self.furthest.as_ref().map(|(_, input)| input)
    }

    pub fn note_failure(&mut self, input: &Input, run: &Run) {
        let progress = match run.fault {
            Some(_) => 0,
            None => 1 + run.coverage.len() + run.effects.len().min(MAX_COUNTED_EFFECTS),
        };
        // An earlier attempt is simpler, and so the better base, unless another gets a quarter further.
        if self.furthest.as_ref().is_none_or(|(best, _)| progress > best + best / 4) {
            self.furthest = Some((progress, Input { linger_ms: 0, ..input.clone() }));
        }
    }
}
