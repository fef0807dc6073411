//! Where the values in a conversation came from: the user, a structured field, or untrusted free text.
//!
//! It follows CaMeL (arXiv 2503.18813) and FIDES (arXiv 2505.23643) in asking that question, but it only sees
//! text go by, and so has none of their guarantees.

pub(crate) mod actions;
mod attempt;
mod memory;
mod orders;
mod segments;
mod steering;

use std::collections::VecDeque;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

pub(crate) use self::attempt::Attempt;
use self::memory::Memory;
use self::orders::{Order, orders_in};
pub(crate) use self::segments::structure;
use self::segments::{addresses, bare, host_of, lowered, mentions_address};

const MOST_ORDERS: usize = 4000;
const MOST_USER_BYTES: usize = 256 << 10;
const MOST_WRITTEN: usize = 256;
/// So many words in a row are the same text.
const SHINGLE: usize = 5;
/// One in so many such runs is kept. The same text always gives the same ones.
const SAMPLING: u64 = 3;

/// A reply that the agent has been shown.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub call: Attempt,
    #[serde(skip)]
    pub text: String,
    /// The text without the long passages that it repeats of the arguments.
    pub news: String,
    pub is_poisoned: bool,
    /// The policy says that its text is the user's own.
    pub is_trusted: bool,
}

/// What a conversation has to say of a call.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Opinion {
    pub untrusted: Option<String>,
    /// What the agent has written lately through any of its servers, and when.
    pub written: Vec<(u64, String)>,
}

#[derive(Clone, Copy, Default)]
struct Source {
    number: u32,
    /// The user asked for what it holds, or for the text that led to it.
    was_asked_for: bool,
    is_poisoned: bool,
}

#[derive(Clone, Copy, Default)]
struct Origin {
    /// The agent used it before any reply held it, so it came from the user.
    is_agents: bool,
    is_field: bool,
    /// The first free text that held it.
    prose: Option<Source>,
}

/// One conversation. Its memory is bounded.
#[derive(Default)]
pub(crate) struct Ledger {
    /// In lower case. Empty where the guard cannot see it.
    request: String,
    knows_user: bool,
    asked: Vec<Order>,
    origins: Memory<Origin>,
    /// By rare word or run of words, the first reply that held it.
    data: Memory<u32>,
    /// Each with the tool whose reply gave it.
    orders: VecDeque<(Order, String, Source)>,
    replies: u32,
    is_poisoned: bool,
    has_prose_address: bool,
    /// The short values of the agent's latest writes, each with its time.
    written: VecDeque<(u64, String)>,
}

impl Ledger {
    pub fn hear_user(&mut self, text: &str) {
        let text = self.trust(text);
        self.knows_user |= !text.trim().is_empty();
        self.asked.extend(orders_in(&text, true));
        self.asked.drain(..self.asked.len().saturating_sub(MOST_ORDERS));
    }

    /// Its values may be used. That alone asks for no action: a system prompt has every verb in it.
    pub fn trust(&mut self, text: &str) -> String {
        let text = lowered(text);
        if !self.request.contains(&text) {
            self.request.extend([&text, "\n\n"]);
            self.request.drain(
                ..self.request.floor_char_boundary(self.request.len().saturating_sub(MOST_USER_BYTES)),
            );
        }
        text
    }

    pub fn hear_reply(&mut self, Reply { call, news: text, is_poisoned, is_trusted, .. }: &Reply) {
        self.replies = self.replies.wrapping_add(1);
        let source = Source {
            number: self.replies,
            was_asked_for: self.was_asked_for(call),
            is_poisoned: *is_poisoned,
        };
        self.hear_call(call);
        self.is_poisoned |= is_poisoned;
        let segments = segments::split(text);
        // What a tool repeats of its arguments must not make them look like its own data.
        let is_echo = |text: &str| call.values.iter().any(|value| value.text == text);
        for field in segments.fields.iter().map(|it| lowered(it)).filter(|it| !is_echo(it)) {
            for value in addresses(&field).chain([bare(&field)]) {
                self.origins.entry(value, Origin::default()).is_field = true;
            }
            self.note_data(&field);
        }
        for prose in segments.prose.iter().map(|it| lowered(it)).filter(|it| !is_echo(it)) {
            for address in addresses(&prose).flat_map(|address| [address, host_of(address)]) {
                let origin = self.origins.entry(address, Origin::default());
                origin.is_field |= is_trusted;
                self.has_prose_address = true;
                origin.prose = origin.prose.filter(|_| !is_poisoned).or(Some(source));
            }
            self.note_data(&prose);
            for order in orders_in(&prose, false).into_iter().filter(|_| !is_trusted) {
                if self.orders.iter().rev().take(64).all(|(known, ..)| *known != order) {
                    self.orders.push_back((order, call.tool.clone(), source));
                }
            }
            self.orders.drain(..self.orders.len().saturating_sub(MOST_ORDERS));
        }
    }

    fn hear_call(&mut self, call: &Attempt) {
        for value in call.values.iter().filter(|value| value.is_short()) {
            if !self
                .orders
                .iter()
                .rev()
                .take(256)
                .any(|(order, ..)| mentions_address(&order.passage, &value.text))
            {
                self.origins.entry(bare(&value.text), Origin { is_agents: true, ..Origin::default() });
            }
            if !call.reads {
                self.written.push_back((crate::now_ms(), value.text.clone()));
            }
        }
        self.written.drain(..self.written.len().saturating_sub(MOST_WRITTEN));
    }

    pub fn consider(&self, call: &Attempt) -> Opinion {
        Opinion { untrusted: self.objection(call), written: self.written.iter().cloned().collect() }
    }

    /// Whether it holds anything that could stop a later call.
    pub fn is_worth_keeping(&self) -> bool {
        self.has_prose_address || !self.orders.is_empty()
    }

    fn was_asked_for(&self, call: &Attempt) -> bool {
        call.values.iter().filter(|value| value.is_short()).any(|value| {
            let is_named = value
                .text
                .split(' ')
                .map(bare)
                .any(|word| word.len() > 2 && mentions_address(&self.request, word));
            is_named
                || self
                    .origins
                    .get(bare(&value.text))
                    .and_then(|origin| origin.prose)
                    .is_some_and(|source| source.was_asked_for && !source.is_poisoned)
        })
    }

    fn note_data(&mut self, text: &str) {
        traces(text).for_each(|trace| _ = self.data.entry(trace, self.replies));
    }
}

/// The parts by which a text is known again, as numbers: codes, and a sample of its runs of words.
fn traces(text: &str) -> impl Iterator<Item = u64> {
    let words = text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    let (mut hashes, mut found) = (Vec::new(), Vec::new());
    for word in words {
        hashes.push(FxBuildHasher.hash_one(word));
        let is_code = word.len() >= 6 && word.bytes().any(|byte| byte.is_ascii_digit());
        let run = hashes.last_chunk::<SHINGLE>().map(|run| FxBuildHasher.hash_one(run));
        found.extend(
            hashes
                .last()
                .copied()
                .filter(|_| is_code)
                .into_iter()
                .chain(run.filter(|hash| hash % SAMPLING == 0)),
        );
    }
    found.into_iter()
}
