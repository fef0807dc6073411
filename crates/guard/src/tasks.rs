//! Remembers which call began each of a server's tasks.

use std::collections::VecDeque;
use std::time::Instant;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde_json::Value;

use crate::call::Call;

const MAX_TASKS: usize = 256;
const MAX_SHOWN: usize = 8;

/// The latest tasks. They belong to the guard, since a client may ask about one over another connection.
#[derive(Default)]
pub(crate) struct Tasks(Mutex<VecDeque<Task>>);

/// A call whose result comes later.
pub(crate) struct Task {
    key: String,
    pub call: Call,
    pub began: Instant,
    /// The response that named it.
    pub creation: Value,
    /// The digests of its latest texts that the agent has seen. A client that polls gets them many times.
    shown: VecDeque<String>,
}

impl Tasks {
    pub fn add(&self, key: &str, call: Call, began: Instant, creation: Value) {
        let mut tasks = self.0.lock();
        tasks.retain(|task| task.key != key);
        tasks.truncate(MAX_TASKS - 1);
        tasks.push_front(Task { key: key.to_owned(), call, began, creation, shown: VecDeque::new() });
    }

    pub fn get(&self, key: &str) -> Option<MappedMutexGuard<'_, Task>> {
        MutexGuard::try_map(self.0.lock(), |tasks| tasks.iter_mut().find(|task| task.key == key)).ok()
    }
}

impl Task {
    pub fn has_shown(&self, digest: &String) -> bool {
        self.shown.contains(digest)
    }

    pub fn note_shown(&mut self, digest: String) {
        self.shown.truncate(MAX_SHOWN - 1);
        self.shown.push_front(digest);
    }
}
