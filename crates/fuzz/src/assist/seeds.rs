//! The first turn of the loop, after ToFu: calls that get past each tool's own checks, for the search to build on.

use serde_json::Value;

use super::brief;
use super::proposer::{Proposer, Request};
use crate::search::WorkerPool;

const STAGE: &str = "seeds";
/// An answer has room for the sequences of so many tools.
const TOOLS_A_QUESTION: usize = 24;
const INSTRUCTIONS: &str = "The fuzzer will put its own probes into each argument of the calls that you \
    write. First, for each tool that was not reached, write a short sequence that ends in a benign call of it \
    which succeeds: follow every format that it states, and make the calls that must come first. Then write \
    sequences that take another path through a tool than its sample, toward the checks in its `look_for`, \
    and ones that would show a flaw that you suspect.";

pub(super) fn write(proposer: &mut Proposer, pool: &mut WorkerPool, mut max_questions: usize) {
    let search = pool.search();
    let briefs: Vec<Value> =
        brief::by_need(&search).into_iter().map(|it| brief::informed(&search, it)).collect();
    drop(search);
    // Each question would hold the source again.
    if !proposer.sources.is_empty() {
        max_questions = max_questions.min(briefs.len().div_ceil(TOOLS_A_QUESTION));
    }
    for briefs in proposer.model.batches(STAGE, &briefs, max_questions) {
        let max_sequences = 4 + 2 * briefs.len();
        let request = Request {
            stage: STAGE,
            instructions: INSTRUCTIONS,
            briefs,
            earlier: &[],
            max_sequences,
            is_audited: false,
        };
        proposer.take_turn(pool, &request);
    }
}
