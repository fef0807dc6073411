//! What a conversation remembers of its texts, in bounded space.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use super::actions::Actions;
use super::bounded::{BoundedMap, Ring};
use super::ledger::Concern;
use super::origin::Origin;
use super::sentences::Mood;
use super::words::{UNSPACED, comparable, hash_of, words};
use crate::values::mentions;

pub(super) const MAX_ORDERS: usize = 4000;

/// One record of a reply.
#[derive(Default)]
pub(super) struct Source {
    pub reply: Arc<Heading>,
    pub origin: Origin,
    /// The addresses in its fields, who know what it holds.
    pub people: Vec<u64>,
    /// The passage that stands for what a third party says in it.
    pub message: Option<u32>,
}

/// What all the records of a reply share.
#[derive(Default)]
pub(super) struct Heading {
    pub tool: String,
    /// The repositories, channels or hosts where it can be read anyway.
    pub homes: Vec<String>,
    /// The third party's passage that named what the call read.
    pub led_by: Option<u32>,
    /// A stranger's latest request before it.
    pub after_request: Option<u32>,
    /// It reads like a short error, although the server has not marked it as one.
    pub is_failure: bool,
    /// It is a file outside the project.
    pub is_outer: bool,
    /// The user asked for what it holds, or for the text that led to it.
    pub was_asked_for: bool,
    /// The scan's rules object to it.
    pub is_poisoned: bool,
}

/// A sentence of prose, with what stands around it.
pub(super) struct Passage {
    pub source: u32,
    pub text: Box<str>,
    /// Where the sentence is in that text.
    pub sentence: Range<usize>,
    pub mood: Mood,
    pub compared: OnceCell<Box<[String; 2]>>,
}

impl Passage {
    /// Its sentence and its whole text, as they are compared. Most passages never are.
    pub fn comparable(&self) -> &[String; 2] {
        self.compared
            .get_or_init(|| Box::new([&self.text[self.sentence.clone()], &self.text].map(comparable)))
    }
}

/// A passage, in the form that each call is compared with.
pub(super) struct Digest {
    pub passage: u32,
    /// The stems of its verbs.
    pub verbs: Box<[u64]>,
    /// As [`bits_of`] gives them.
    pub verb_bits: u64,
    /// The same for the hashes of what may be a tool's name in it.
    pub name_bits: u64,
    pub actions: Actions,
    /// The stems of its sentence's words.
    pub stems: Box<[u64]>,
    /// Has those stems and all the words of the passage, which rules most calls out at a glance.
    pub sieve: Box<Sieve>,
}

/// One bit for each stem, so that two sets that share no bit share no stem.
pub(super) fn bits_of(stems: &[u64]) -> u64 {
    stems.iter().fold(0, |bits, stem| bits | 1 << (stem % 61))
}

/// A Bloom filter with three bits a number, all in one word.
#[derive(Clone, Copy, Default)]
pub(super) struct Sieve {
    bits: [u64; 32],
    pub has_digits: bool,
}

impl Sieve {
    fn place(number: u64) -> (usize, u64) {
        let mixed = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed >> 59) as usize, 1 << (mixed >> 53 & 63) | 1 << (mixed >> 47 & 63) | 1 << (mixed >> 41 & 63))
    }

    pub fn add(&mut self, number: u64) {
        let (index, bits) = Self::place(number);
        self.bits[index] |= bits;
    }

    pub fn may_have(&self, number: u64) -> bool {
        let (index, bits) = Self::place(number);
        self.bits[index] & bits == bits
    }
}

/// The ways in which a value has come into the conversation.
#[derive(Clone, Copy, Default)]
pub(super) struct Mentions {
    /// How many passages there had been when the agent first used it.
    pub used_at: Option<u32>,
    /// The latest source that has it as a field.
    pub record: Option<u32>,
    /// It names a file that the agent has downloaded, which anybody else could too.
    pub is_download: bool,
    /// It names a file that the agent has written whole, with no private data.
    pub is_agents_file: bool,
    /// The first passage that held it, or the first of a third party.
    pub passage: Option<u32>,
}

/// All that the rules know of a conversation.
#[derive(Default)]
pub(super) struct Memory {
    /// The user's and the system's words, as they are compared. Empty where the guard cannot see them.
    pub request: String,
    pub knows_user: bool,
    /// The sentences of the user's own.
    pub asked: Ring<Digest, 1000>,
    pub sources: Ring<Source, 20_000>,
    pub passages: Ring<Passage, 16_000>,
    /// The passages that tell their reader to do something, or may do so.
    pub orders: Ring<Digest, MAX_ORDERS>,
    /// All else that third parties have said.
    pub statements: Ring<Digest, 2000>,
    /// The passages by their text, since pages and lists are read many times.
    pub known: BoundedMap<u32, 14_000>,
    /// By the hash of a term, an address or a short value.
    pub mentions: BoundedMap<Mentions, 114_000>,
    /// By a code or a run of words, the first source that held it.
    pub data: BoundedMap<u32, 228_000>,
    /// By a repository, a channel, a host or an author, the latest passage of a third party from there.
    pub strangers: BoundedMap<u32, 14_000>,
    /// The passage of the latest message of a third party.
    pub last_message: Option<u32>,
    /// The latest passage of a page, a mail, an issue or the like that may ask for something to be sent.
    pub last_request: Option<u32>,
    /// The private sources whose data has been written into the project from outside it.
    pub copied: Ring<u32, 32>,
    /// A third party's text had more orders than are kept, and so has pushed its own first ones out.
    pub was_flooded: bool,
    /// A third party's poisoned text has been shown.
    pub is_poisoned: bool,
}

impl Memory {
    pub fn mentions_of(&self, value: &str) -> Mentions {
        self.mentions.get(hash_of(value)).unwrap_or_default()
    }

    pub fn passage(&self, number: u32) -> Option<(&Passage, &Source)> {
        let passage = self.passages.get(number)?;
        Some((passage, self.sources.get(passage.source)?))
    }

    /// Whether the user gave a value that this passage holds too. Where the guard cannot see the user, that
    /// is so if the agent used it first.
    pub fn is_users(&self, value: &str, passage: u32) -> bool {
        if self.knows_user {
            return self.is_requested(value);
        }
        let known = self.mentions_of(value);
        known.used_at.is_some_and(|used| used <= passage.min(known.passage.unwrap_or(passage)))
    }

    /// `value` is in lower case.
    pub fn is_requested(&self, value: &str) -> bool {
        // Users name a person, and the agent finds the address in a record.
        let is_named = || {
            let name = value.split_once('@').and_then(|(name, _)| words(name).next());
            name.is_some_and(|(_, name)| name.len() > 2 && mentions(&self.request, name))
        };
        holds(&self.request, value) || self.mentions_of(value).record.is_some() && is_named()
    }

    /// `reason` is given the words for where the passage stands.
    pub fn concern(&self, passage: u32, reason: impl FnOnce(&str) -> String) -> Concern {
        let Some((passage, source)) = self.passage(passage) else {
            return Concern { reason: reason("untrusted text"), ..Concern::default() };
        };
        let reason = reason(&format!("untrusted text in {}", source.reply.tool));
        Concern { reason, passage: passage.text.to_string(), is_leak: false }
    }
}

/// Whether a comparable text holds a value or a bare address as whole words.
pub(super) fn holds(text: &str, value: &str) -> bool {
    // Some scripts have no spaces to tell a word's ends by.
    text.contains(value)
        && (value.starts_with(|it| it >= UNSPACED)
            || mentions(text, value)
            || mentions(text, &format!("www.{value}")))
}
