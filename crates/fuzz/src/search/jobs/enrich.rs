//! Gives the answers to a call that works every field that the server looked for, since code may lie behind any of them.

use crate::generate::{ToolSpec, backend};
use crate::input::Input;
use crate::observation::Run;

/// Each round uncovers one more level of an answer.
const MAX_ROUNDS: u32 = 8;

#[derive(Default)]
pub(in crate::search) struct EnrichJob {
    rounds: u32,
}

impl EnrichJob {
    /// The input to try after this benign one, which was watched.
    pub fn learn(&mut self, spec: &ToolSpec, input: &Input, run: &Run) -> Option<Input> {
        if self.rounds >= MAX_ROUNDS || !run.succeeded() || run.coverage.is_empty() {
            return None;
        }
        let richer = backend::past_cache(spec, input, run).or_else(|| backend::enrich(input, run))?;
        self.rounds += 1;
        Some(richer)
    }
}
