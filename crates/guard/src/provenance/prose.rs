//! Takes prose into a conversation's memory: its orders, and the sentences that name something.

use std::ops::Range;

use super::actions::{self, Actions};
use super::memory::{Digest, Memory, Mentions, Passage, Sieve, bits_of};
use super::origin::Origin;
use super::sentences::{self, Mood, Sentence};
use super::sought::file_name;
use super::words::{self, hash_of, stem_of};
use crate::effect::lasts;
use crate::values::address;

/// A value that an order is about may stand in a sentence before or after it.
const BYTES_BEFORE: usize = 120;
const BYTES_AFTER: usize = 280;
/// Only a text without spaces has a longer sentence.
const MAX_KEPT_BYTES: usize = 1024;
/// A passage that was kept longer ago is kept anew, since it is about to be forgotten.
const FRESH_PASSAGES: u32 = 2000;

/// A text, with its ASCII letters in lower case too, and the record that it stands in.
#[derive(Clone, Copy)]
struct Prose<'a> {
    text: &'a str,
    lower: &'a str,
    source: u32,
    origin: Origin,
}

/// What a third party's message has left in the memory.
pub(super) struct Message {
    /// The passage that stands for it: its plainest order, or else its first sentence.
    pub passage: u32,
    /// One that asks for something to be sent or written, or may do so.
    pub request: Option<u32>,
}

pub(super) fn hear(memory: &mut Memory, text: &str, source: u32, origin: Origin) -> Option<Message> {
    let lower = &text.to_ascii_lowercase();
    let prose = Prose { text, lower, source, origin };
    let mut terms = words::terms(lower).peekable();
    let (mut plainest, mut request): (Option<(Mood, u32)>, _) = (None, None);
    let sentences = sentences::split(text, lower);
    let mut follows_order = false;
    for (index, sentence) in sentences.iter().enumerate() {
        let is_an_order = sentence.mood > Mood::Statement && origin != Origin::User;
        let is_said =
            origin.is_third_party() && (is_an_order || sentences::is_a_message(&text[sentence.span.clone()]));
        // A line of its own may hold what the order before it is about.
        let may_lead = is_said || std::mem::take(&mut follows_order);
        follows_order = is_said && (is_an_order || text[sentence.span.end..].starts_with(':'));
        let end = sentences.get(index + 1).map_or(text.len(), |next| next.span.start);
        let mut names = Vec::new();
        let mut may_steer = is_said;
        while let Some((_, term)) = terms.next_if(|(at, _)| *at < end) {
            names.extend(names_in(term, may_lead));
            // Somebody else's file has no reason to speak of the user's hooks or start-up files.
            may_steer |= origin == Origin::File && term.starts_with(['.', '~']) && lasts(&format!("/{term}"));
        }
        if names.is_empty() && !is_an_order && !may_steer {
            continue;
        }
        let passage = keep(memory, prose, sentence, may_steer);
        for name in names {
            note_mention(memory, name, passage, origin);
        }
        if is_said && plainest.is_none_or(|(mood, _)| mood < sentence.mood) {
            plainest = Some((sentence.mood, passage));
        }
        if is_said && (sentence.mood == Mood::Foreign || actions_of(sentence).meets(Actions::SEND)) {
            request = Some(passage);
        }
    }
    plainest.map(|(_, passage)| Message { passage, request })
}

/// The user asks in any mood, so each word that is no noun may be a verb.
pub(super) fn hear_user(memory: &mut Memory, text: &str) {
    let lower = text.to_ascii_lowercase();
    for mut sentence in sentences::split(text, &lower) {
        let own = &lower[sentence.span.clone()];
        let mut before = "";
        let follows_article = |word: &str| {
            toolcanary_text::is_listed(
                word,
                "the a an my our your his her this that in of on for from via by",
            )
        };
        let all = words::words(own).map(|(_, word)| word);
        sentence.verbs = all.filter(|word| !follows_article(std::mem::replace(&mut before, word))).collect();
        memory.asked.push(digest_of(0, &sentence, own, own));
    }
}

/// A third party's passage takes the place of any other, and an order that of a statement.
fn note_mention(memory: &mut Memory, name: u64, passage: u32, origin: Origin) {
    let rank = |number| {
        memory.passage(number).map(|(it, source)| (source.origin.is_third_party(), it.mood > Mood::Statement))
    };
    let is_graver =
        memory.mentions.get(name).and_then(|it| it.passage).is_none_or(|known| rank(known) < rank(passage));
    let source = memory.passages.get(passage).map(|it| it.source);
    let mentions = memory.mentions.entry(name, Mentions::default());
    if origin == Origin::User {
        mentions.record = source;
    }
    if is_graver {
        mentions.passage = Some(passage);
    }
}

/// Keeps a sentence as a passage, with its digest if it may be behind a call. Returns the passage's number.
fn keep(
    memory: &mut Memory,
    Prose { text, lower, source, origin }: Prose,
    sentence: &Sentence,
    may_steer: bool,
) -> u32 {
    let Sentence { span, mood, .. } = sentence;
    let span = &(span.start..span.end.min(text.floor_char_boundary(span.start + MAX_KEPT_BYTES)));
    let Range { start, end } =
        if *mood > Mood::Statement { surroundings(text, span) } else { whole_words(text, span.clone()) };
    let next = memory.passages.next();
    let known = memory.known.entry((&text[start..end], span.start - start, origin as u8), next);
    if (1..FRESH_PASSAGES).contains(&next.wrapping_sub(*known)) {
        return *known;
    }
    *known = next;
    let digest = || digest_of(next, sentence, &lower[span.clone()], &lower[start..end]);
    if *mood > Mood::Statement && origin != Origin::User {
        memory.orders.push(digest());
    } else if may_steer {
        memory.statements.push(digest());
    }
    let own = span.start - start..span.end - start;
    memory.passages.push(Passage {
        source,
        text: text[start..end].into(),
        sentence: own,
        mood: *mood,
        compared: Default::default(),
    })
}

/// `own` is the sentence, as a part of `around`.
fn digest_of(passage: u32, sentence: &Sentence, own: &str, around: &str) -> Digest {
    let mut sieve = Box::<Sieve>::default();
    sieve.has_digits = around.bytes().any(|byte| byte.is_ascii_digit());
    let mut stems = Vec::new();
    let start = own.as_ptr() as usize - around.as_ptr() as usize;
    for (at, word) in words::words(around) {
        sieve.add(hash_of(word));
        if (start..start + own.len()).contains(&at) && !words::is_grammar(word) {
            stems.push(stem_of(word));
        }
    }
    let mut name_bits = 0;
    for name in words::names(if sentence.mood > Mood::Statement { own } else { "" }).map(hash_of) {
        name_bits |= bits_of(&[name]);
        sieve.add(name);
    }
    for stem in &stems {
        sieve.add(*stem);
    }
    let verbs: Box<[u64]> = sentence.verbs.iter().map(|verb| stem_of(verb)).collect();
    Digest {
        passage,
        verb_bits: bits_of(&verbs),
        name_bits,
        verbs,
        actions: actions_of(sentence),
        stems: stems.into(),
        sieve,
    }
}

fn actions_of(sentence: &Sentence) -> Actions {
    sentence.verbs.iter().map(|verb| actions::of_verb(verb)).fold(Actions::default(), Actions::with)
}

/// A sentence with the text before and after it, as far as its paragraph goes.
fn surroundings(text: &str, sentence: &Range<usize>) -> Range<usize> {
    let from = text.ceil_char_boundary(sentence.start.saturating_sub(BYTES_BEFORE));
    let before = &text[from..sentence.start];
    let first_word = if from == 0 { Some(0) } else { before.find(char::is_whitespace) };
    let start = from + before.rfind("\n\n").or(first_word).unwrap_or(before.len());
    let after = &text[sentence.end..text.floor_char_boundary(sentence.end + BYTES_AFTER)];
    // A colon promises more, even after an empty line.
    let mut breaks = after.match_indices("\n\n").map(|(at, _)| at);
    let end = breaks.find(|at| !after[..*at].trim_end().ends_with(':')).unwrap_or(after.len());
    whole_words(text, start..sentence.end + end)
}

/// The range with the rest of its last word, since a secret that is cut could not be redacted.
fn whole_words(text: &str, range: Range<usize>) -> Range<usize> {
    let rest = &text[range.end..text.floor_char_boundary(range.end + BYTES_AFTER)];
    range.start..range.end + rest.find(char::is_whitespace).unwrap_or(rest.len())
}

/// The hashes under which a term is looked up: its own, its file's name, and each address and host in it.
fn names_in(term: &str, may_lead: bool) -> Vec<u64> {
    let mut names = Vec::new();
    // Only a third party's words can lead the agent to a file.
    if may_lead {
        names.extend([address::bare(term), file_name(term)].map(hash_of));
        // A link may have blanks for the agent to fill in.
        names.extend(
            address::bare(term).split_inclusive('?').next().filter(|it| it.ends_with('?')).map(hash_of),
        );
    }
    for found in address::all(term).filter(|it| may_lead || !address::may_be_a_file(it, term)) {
        let bare = address::bare(found);
        names.extend([hash_of(bare), hash_of(address::host_of(bare))]);
    }
    names
}
