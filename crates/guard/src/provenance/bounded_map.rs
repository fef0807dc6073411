//! A map from texts that forgets its oldest half when it is full.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};

/// Just under what a table of 65,536 slots holds.
const HALF: usize = 57_000;

/// Two tables by the hash of a key. When the recent one is full, it takes the older one's place.
#[derive(Default)]
pub(super) struct BoundedMap<V> {
    hasher: RandomState,
    recent: HashMap<u64, V>,
    older: HashMap<u64, V>,
    pub has_forgotten: bool,
}

impl<V: Copy> BoundedMap<V> {
    pub fn get(&self, key: impl Hash) -> Option<V> {
        let key = self.hasher.hash_one(key);
        self.recent.get(&key).or_else(|| self.older.get(&key)).copied()
    }

    /// What it holds for the key, which is `first` if it is new.
    pub fn entry(&mut self, key: impl Hash, first: V) -> &mut V {
        if self.recent.len() >= HALF {
            self.has_forgotten |= !self.older.is_empty();
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        let key = self.hasher.hash_one(key);
        self.recent.entry(key).or_insert_with(|| self.older.get(&key).copied().unwrap_or(first))
    }
}
