//! Remembers what may have brought a tool that a server lists only after a while, or after some call.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use crate::execute::catalog::Arrival;
use crate::execute::history::History;
use crate::input::Input;
use crate::observation::Run;

/// An arrival is stored with findings and is run again on each new server, so it is kept small.
const MAX_INPUTS: usize = 256;
const MAX_INPUTS_OF_A_TOOL: usize = 16;
const MAX_INPUT_BYTES: usize = 2048;

/// What one server has been through, as far as that may decide which tools it has.
#[derive(Default)]
pub(super) struct LateTools {
    /// The first few benign inputs of each tool that succeeded.
    inputs: Vec<Arc<Input>>,
    counts: HashMap<String, usize>,
    /// The names in its latest lists.
    pub listed: HashSet<String>,
    /// The late tools that it did not bring back.
    pub missing: HashSet<String>,
}

impl LateTools {
    pub fn note(&mut self, input: &Arc<Input>, run: &Run) {
        if self.inputs.len() >= MAX_INPUTS || !input.is_benign() {
            return;
        }
        let count = self.counts.entry(input.call().name().to_owned()).or_default();
        if *count < MAX_INPUTS_OF_A_TOOL
            && run.succeeded()
            && is_repeatable(input)
            && self.inputs.iter().all(|known| known.calls != input.calls)
        {
            *count += 1;
            self.inputs.push(input.clone());
        }
    }

    /// What came before a tool that is first listed now.
    pub fn arrival(&self, history: &History, age: Duration) -> Arrival {
        let recent = history.recent().rev().filter(|it| is_repeatable(it) && !self.inputs.contains(it));
        let after = self.inputs.iter().chain(recent).map(|input| input.as_base()).collect();
        Arrival { age_ms: age.as_millis() as u64, after }
    }
}

fn is_repeatable(input: &Input) -> bool {
    !input.is_for_server()
        && input.procedure.is_none()
        && input.calls.iter().all(|call| call.arguments.to_string().len() <= MAX_INPUT_BYTES)
}
