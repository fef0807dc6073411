//! What a guard knows of its confined server's refusals.

use std::collections::HashMap;
use std::sync::{OnceLock, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use toolcanary_sandbox::Confined;
use toolcanary_sandbox::confinement::Refusal;

#[derive(Default)]
pub(crate) struct Refusals {
    pub confined: OnceLock<Weak<Confined>>,
    /// Each with when it last happened and its explanation. One is logged only the first time.
    pub known: Mutex<HashMap<Refusal, (Instant, String)>>,
}

impl Refusals {
    /// The explanations of those since then, the latest first.
    pub fn since(&self, time: Instant) -> Vec<String> {
        let mut recent: Vec<_> = self.known.lock().values().filter(|(at, _)| *at >= time).cloned().collect();
        recent.sort();
        recent.into_iter().rev().map(|(_, text)| text).collect()
    }
}
