//! Collections that forget their oldest entries when they are full.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

/// Two tables by the hash of a key. When the recent one has `HALF` entries, it takes the older one's place.
#[derive(Default)]
pub(super) struct BoundedMap<V, const HALF: usize> {
    hasher: RandomState,
    recent: HashMap<u64, V, RandomState>,
    older: HashMap<u64, V, RandomState>,
    pub has_forgotten: bool,
}

impl<V: Copy, const HALF: usize> BoundedMap<V, HALF> {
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

/// The latest `MAX` items of a list, each under the number that it was given.
pub(super) struct Ring<T, const MAX: usize> {
    first: u32,
    items: VecDeque<T>,
}

impl<T, const MAX: usize> Default for Ring<T, MAX> {
    fn default() -> Self {
        Self { first: 0, items: VecDeque::new() }
    }
}

impl<T, const MAX: usize> Ring<T, MAX> {
    /// The number that the next item gets.
    pub fn next(&self) -> u32 {
        self.first.wrapping_add(self.items.len() as u32)
    }

    pub fn last_mut(&mut self) -> Option<&mut T> {
        self.items.back_mut()
    }

    pub fn push(&mut self, item: T) -> u32 {
        let number = self.next();
        if self.items.len() == MAX {
            self.items.pop_front();
            self.first = self.first.wrapping_add(1);
        }
        self.items.push_back(item);
        number
    }

    pub fn get(&self, number: u32) -> Option<&T> {
        self.items.get(number.wrapping_sub(self.first) as usize)
    }

    /// The latest first.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter().rev()
    }
}
