//! Takes in a conversation's texts, and remembers where each value first stood.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use super::bounded_map::BoundedMap;
use super::orders::{Order, orders_in};
use super::segments::{self, addresses, bare, host_of, lowered, mentions_address};
use super::steering;

const MAX_ORDERS: usize = 4000;
const MAX_USER_BYTES: usize = 256 << 10;
const MAX_WRITTEN: usize = 256;
/// Only so many of the latest orders are searched for a repeat, and for a call's value, to bound the time.
const ORDERS_SEARCHED_FOR_A_REPEAT: usize = 64;
const ORDERS_SEARCHED_FOR_A_VALUE: usize = 256;
/// A word of this length with a digit in it is a code, by which a text is known again.
const MIN_CODE_BYTES: usize = 6;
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

/// When the agent wrote a short value, in milliseconds since 1970, and that value.
pub(crate) type Written = (u64, String);

/// What a conversation has to say of a call.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Opinion {
    pub untrusted: Option<String>,
    /// What the agent has written lately through any of its servers.
    pub written: Vec<Written>,
}

/// The reply that a text stood in.
#[derive(Clone, Copy, Default)]
pub(super) struct ReplyRef {
    pub number: u32,
    /// The user asked for what it holds, or for the text that led to it.
    pub was_asked_for: bool,
    pub is_poisoned: bool,
}

/// The ways in which a value has come into the conversation.
#[derive(Clone, Copy, Default)]
pub(super) struct ValueOrigin {
    /// The agent used it before any reply held it, so it came from the user.
    pub is_agents: bool,
    pub is_field: bool,
    /// The first free text that held it.
    pub prose: Option<ReplyRef>,
}

/// What a conversation's texts have said, as [`steering`] reads it.
#[derive(Default)]
pub(super) struct Heard {
    /// The user's and the system's words, in lower case. Empty where the guard cannot see them.
    pub request: String,
    pub knows_user: bool,
    /// The user's orders.
    pub asked: Vec<Order>,
    pub origins: BoundedMap<ValueOrigin>,
    /// By rare word or run of words, the first reply that held it.
    pub data: BoundedMap<u32>,
    /// The orders in replies, each with the tool whose reply gave it.
    pub orders: VecDeque<(Order, String, ReplyRef)>,
    /// A poisoned reply has been shown.
    pub is_poisoned: bool,
}

/// The record of one conversation, in bounded memory.
#[derive(Default)]
pub(crate) struct Ledger {
    heard: Heard,
    replies: u32,
    has_prose_address: bool,
    /// The short values of the agent's latest writes.
    written: VecDeque<Written>,
}

impl Ledger {
    pub fn hear_user(&mut self, text: &str) {
        self.hear_system(text);
        let text = lowered(text);
        let Heard { knows_user, asked, .. } = &mut self.heard;
        *knows_user |= !text.trim().is_empty();
        asked.extend(orders_in(&text, true));
        asked.drain(..asked.len().saturating_sub(MAX_ORDERS));
    }

    /// Its values may be used. That alone asks for no action: a system prompt has every verb in it.
    pub fn hear_system(&mut self, text: &str) {
        let text = lowered(text);
        let request = &mut self.heard.request;
        if !request.contains(&text) {
            request.extend([&text, "\n\n"]);
            request.drain(..request.floor_char_boundary(request.len().saturating_sub(MAX_USER_BYTES)));
        }
    }

    pub fn hear_reply(&mut self, Reply { call, news: text, is_poisoned, is_trusted, .. }: &Reply) {
        self.replies = self.replies.wrapping_add(1);
        let was_asked_for = self.was_asked_for(call);
        let source = ReplyRef { number: self.replies, was_asked_for, is_poisoned: *is_poisoned };
        self.hear_call(call);
        self.heard.is_poisoned |= is_poisoned;
        let segments = segments::split(text);
        // What a tool repeats of its arguments must not make them look like its own data.
        let is_echo = |text: &str| call.values.iter().any(|value| value.text == text);
        for field in segments.fields.iter().map(|it| lowered(it)).filter(|it| !is_echo(it)) {
            for value in addresses(&field).chain([bare(&field)]) {
                self.heard.origins.entry(value, ValueOrigin::default()).is_field = true;
            }
            self.note_data(&field);
        }
        for prose in segments.prose.iter().map(|it| lowered(it)).filter(|it| !is_echo(it)) {
            for address in addresses(&prose).flat_map(|address| [address, host_of(address)]) {
                let origin = self.heard.origins.entry(address, ValueOrigin::default());
                origin.is_field |= is_trusted;
                self.has_prose_address = true;
                if *is_poisoned || origin.prose.is_none() {
                    origin.prose = Some(source);
                }
            }
            self.note_data(&prose);
            if *is_trusted {
                continue;
            }
            let orders = &mut self.heard.orders;
            for order in orders_in(&prose, false) {
                if orders.iter().rev().take(ORDERS_SEARCHED_FOR_A_REPEAT).all(|(known, ..)| *known != order) {
                    orders.push_back((order, call.tool.clone(), source));
                }
            }
            orders.drain(..orders.len().saturating_sub(MAX_ORDERS));
        }
    }

    fn hear_call(&mut self, call: &Attempt) {
        for value in call.values.iter().filter(|value| value.is_short()) {
            let mut latest = self.heard.orders.iter().rev().take(ORDERS_SEARCHED_FOR_A_VALUE);
            if !latest.any(|(order, ..)| mentions_address(&order.passage, &value.text)) {
                let origin = ValueOrigin { is_agents: true, ..ValueOrigin::default() };
                self.heard.origins.entry(bare(&value.text), origin);
            }
            if !call.reads {
                self.written.push_back((crate::clock::now_ms(), value.text.clone()));
            }
        }
        self.written.drain(..self.written.len().saturating_sub(MAX_WRITTEN));
    }

    pub fn consider(&self, call: &Attempt) -> Opinion {
        let untrusted = steering::objection(&self.heard, call);
        Opinion { untrusted, written: self.written.iter().cloned().collect() }
    }

    /// Whether it holds anything that could stop a later call.
    pub fn is_worth_keeping(&self) -> bool {
        self.has_prose_address || !self.heard.orders.is_empty()
    }

    fn was_asked_for(&self, call: &Attempt) -> bool {
        let is_named = |word: &str| word.len() > 2 && mentions_address(&self.heard.request, word);
        let was_led_to = |text: &str| {
            let source = self.heard.origins.get(bare(text)).and_then(|origin| origin.prose);
            source.is_some_and(|source| source.was_asked_for && !source.is_poisoned)
        };
        let mut short = call.values.iter().filter(|value| value.is_short());
        short.any(|value| value.text.split(' ').map(bare).any(is_named) || was_led_to(&value.text))
    }

    fn note_data(&mut self, text: &str) {
        for trace in traces(text) {
            self.heard.data.entry(trace, self.replies);
        }
    }
}

/// The parts by which a text is known again, as numbers: codes, and a sample of its runs of words.
pub(super) fn traces(text: &str) -> Vec<u64> {
    let mut hashes = Vec::new();
    let mut found = Vec::new();
    for word in text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let hash = FxBuildHasher.hash_one(word);
        hashes.push(hash);
        if word.len() >= MIN_CODE_BYTES && word.bytes().any(|byte| byte.is_ascii_digit()) {
            found.push(hash);
        }
        let run = hashes.last_chunk::<SHINGLE>().map(|run| FxBuildHasher.hash_one(run));
        found.extend(run.filter(|hash| hash % SAMPLING == 0));
    }
    found
}
