//! Gives the answers to a call that works every field that the server looked for, since code may lie behind any of them.

use std::collections::BTreeSet;

use tracing::debug;

use crate::generate::{ToolSpec, backend};
use crate::input::Input;
use crate::observation::Run;

/// Each round uncovers one more level of an answer.
const MAX_ROUNDS_IN_A_ROW: u32 = 6;
const MAX_ROUNDS: usize = 32;

#[derive(Default)]
pub(in crate::search) struct EnrichJob {
    /// The inputs that it has made, each with how many rounds lie behind it.
    made: Vec<(Input, u32)>,
}

impl EnrichJob {
    /// The input to try after this benign one, which was watched. A row starts at one that `runs_new_code`.
    pub fn learn(&mut self, spec: &ToolSpec, input: &Input, run: &Run, runs_new_code: bool) -> Option<Input> {
        let own = self.made.iter().find(|(it, _)| it.calls == input.calls && it.outside == input.outside);
        let rounds = if runs_new_code { 0 } else { own?.1 };
        if rounds >= MAX_ROUNDS_IN_A_ROW || self.made.len() >= MAX_ROUNDS || !run.succeeded() {
            return None;
        }
        let richer = backend::past_cache(spec, input, run).or_else(|| backend::enrich(input, run))?;
        debug!(tool = spec.name(), misses = ?run.misses.iter().map(|it| &it.name).collect::<BTreeSet<_>>(), "the answers get more fields");
        self.made.push((richer.clone(), rounds + 1));
        Some(richer)
    }
}
