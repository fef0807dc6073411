//! Tells whether a read and a later write are about one resource.

use toolcanary_text::name_words;

use super::Reading;
use crate::call::Call;
use crate::policy::{Pair, Policy};
use crate::values::{Leaf, leaves, mentions, texts_at};

/// A shorter value, such as a small id, is shared by chance. This file's rules were tuned on AgentDojo.
const MIN_TELLING_BYTES: usize = 4;
/// A longer value is content, and no name.
const MAX_NAME_BYTES: usize = 1024;

/// What ties a read to a write, from the closest to the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bond {
    Configured,
    /// Both name the same thing.
    SameArgument,
    /// The write uses something that the read returned.
    FromAnswer,
    /// Their names are about the same kind of thing, and nothing says that these are two of them.
    SameKind,
}

pub(super) fn bond(reading: &Reading, write: &Call, policy: &Policy) -> Option<Bond> {
    let read = &reading.call;
    let is_theirs = |pair: &&Pair| pair.read == read.tool() && pair.write == write.tool();
    let mut configured = policy.pairs().iter().filter(is_theirs).peekable();
    if configured.peek().is_some() {
        let is_same = |(of_read, of_write): (&String, &String)| {
            let written = texts_at(&write.arguments, of_write);
            texts_at(&read.arguments, of_read).iter().any(|it| written.contains(it))
        };
        return configured.any(|pair| pair.same.iter().all(is_same)).then_some(Bond::Configured);
    }
    // A pair lets its read be repeated before its own write, and no other.
    if !read.callee.is_repeatable() || write.callee.only_reads() {
        return None;
    }
    let [asked, given] = [read, write].map(names_in);
    // The same argument with another value names another thing, whatever else the two share.
    let differs = |own: &Leaf| {
        let mut others = given.iter().filter(|it| it.name == own.name).peekable();
        others.peek().is_some() && others.all(|it| asked.iter().all(|own| own.text != it.text))
    };
    if asked.iter().any(differs) {
        return None;
    }
    let nouns = |call: &Call| -> Vec<String> {
        let is_noun = |word: &&String| {
            word.len() > 2 && toolcanary_contract::actions_in_name(std::slice::from_ref(word)).0 != Some(true)
        };
        call.callee.contract().name_words.iter().skip(1).filter(is_noun).cloned().collect()
    };
    let is_same_kind = nouns(read).iter().any(|noun| nouns(write).contains(noun));
    let is_telling = |leaf: &&Leaf| leaf.text.len() >= MIN_TELLING_BYTES || is_same_kind;
    if given.iter().filter(is_telling).any(|it| asked.iter().any(|own| own.text == it.text)) {
        Some(Bond::SameArgument)
    } else if given.iter().filter(is_telling).any(|it| mentions(&reading.answer, &it.text)) {
        Some(Bond::FromAnswer)
    } else {
        is_same_kind.then_some(Bond::SameKind)
    }
}

/// The arguments that say which thing a call is about.
fn names_in(call: &Call) -> Vec<Leaf<'_>> {
    let places = ["title", "location", "street", "address", "uri"];
    let is_place = |name: &str| name_words(name).last().is_some_and(|last| places.contains(&last.as_str()));
    let is_naming = |name: &str| call.callee.contract().is_decisive(name) || is_place(name);
    let mut names = leaves(&call.arguments);
    names.retain(|leaf| (1..=MAX_NAME_BYTES).contains(&leaf.text.len()) && is_naming(leaf.name));
    names
}
