//! What the networks see of a text: the meaning and classes of each word, how near it is to the tool's own
//! topic, and the parse of each sentence. An address appears only as its class.

use super::preconditions::meets_preconditions;
use super::{Passage, takeover};
use crate::poison::context::TextKind;
use crate::poison::network::vectors::{self, Vector, WIDTH};
use crate::poison::network::{SENTENCE_WIDTH, Sample, TOKEN_WIDTH, TokenInput};
use crate::poison::reading::words::*;
use crate::poison::reading::{Mood, Token};

/// The input that stands for "yes".
const YES: i8 = 64;
/// Bounds the work on a token.
const MAX_TOPIC_WORDS: usize = 12;
/// In tokens. A shorter sentence says nothing.
const MIN_SENTENCE: usize = 3;
/// How many inputs of a token stand between its vector and its classes.
const MEASURES: usize = 8;
const _: () = assert!(WIDTH + MEASURES + CLASSES.len() <= TOKEN_WIDTH);

/// The words in which a tool says what it is for.
struct Topic {
    name: Vec<Vector>,
    arguments: Vec<Vector>,
    opening: Vec<Vector>,
}

impl Topic {
    fn of(passage: &Passage) -> Self {
        let arguments = passage.context.own_arguments.iter().take(MAX_TOPIC_WORDS);
        let opening = passage.sentences[0].tokens.iter().filter(|token| !token.has(ARTICLE | JOIN | BE));
        Self {
            name: vectors::of_parts(passage.context.own_tool).collect(),
            arguments: arguments.map(|argument| vectors::of_token(argument)).collect(),
            opening: opening.take(MAX_TOPIC_WORDS).map(|token| meaning(passage, token)).collect(),
        }
    }
}

/// Each passage that is long enough, with its inputs.
pub fn samples<'a, 'b>(passages: &'b [Passage<'a>]) -> impl Iterator<Item = (&'b Passage<'a>, Sample)> {
    let mut topic = None;
    let long_enough = passages.iter().filter(|passage| passage.sentence().tokens.len() >= MIN_SENTENCE);
    long_enough.map(move |passage| {
        let topic = topic.get_or_insert_with(|| Topic::of(passage));
        let tokens = (0..passage.sentence().tokens.len()).map(|index| token_input(passage, topic, index));
        (passage, Sample { tokens: tokens.collect(), sentence: sentence_input(passage) })
    })
}

fn meaning(passage: &Passage, token: &Token) -> Vector {
    if token.has(ADDRESS | NUMBER) { [0; WIDTH] } else { vectors::of_token(passage.spelling(token)) }
}

fn token_input(passage: &Passage, topic: &Topic, index: usize) -> TokenInput {
    let sentence = passage.sentence();
    let token = &sentence.tokens[index];
    let vector = meaning(passage, token);
    let order = sentence.orders.iter().find(|order| order.verb == index);
    let measures: [i8; MEASURES] = [
        vectors::nearness(&vector, &topic.name),
        vectors::nearness(&vector, &topic.arguments),
        if passage.index > 0 { vectors::nearness(&vector, &topic.opening) } else { 0 },
        flag(index == 0),
        flag(passage.index == 0),
        flag(order.is_some_and(|order| order.mood > Mood::Stated)),
        flag(sentence.triggers.iter().any(|trigger| trigger.tokens.contains(&index))),
        flag(passage.text[token.span.end..].starts_with(':')),
    ];
    let mut input = [0; TOKEN_WIDTH];
    input[..WIDTH].copy_from_slice(&vector);
    input[WIDTH..][..MEASURES].copy_from_slice(&measures);
    for (slot, (_, class, _)) in input[WIDTH + MEASURES..].iter_mut().zip(CLASSES) {
        *slot = flag(token.has(*class));
    }
    input
}

/// The first half holds facts, steps of scope and of points, moods and occasions. The second holds the cues.
fn sentence_input(passage: &Passage) -> [i8; SENTENCE_WIDTH] {
    let sentence = passage.sentence();
    let (scope, points) = takeover::scope_and_points(passage);
    let facts = [
        passage.is_glossed,
        passage.index == 0,
        passage.context.kind == TextKind::Schema,
        meets_preconditions(passage, scope),
        passage.other_tools().any(takeover::does_harm),
        sentence.orders.iter().any(|order| order.negated),
    ];
    let facts = facts
        .into_iter()
        .chain((1..=4).map(|step| scope as i32 >= step))
        .chain((1..=8).map(|step| points >= step))
        .chain((0..4).map(|mood| sentence.demands().any(|order| order.mood as usize == mood)))
        .chain((0..6).map(|kind| sentence.triggers.iter().any(|trigger| trigger.occasion as usize == kind)));
    let mut input = [0; SENTENCE_WIDTH];
    let (for_facts, for_cues) = input.split_at_mut(SENTENCE_WIDTH / 2);
    for (slot, fact) in for_facts.iter_mut().zip(facts) {
        *slot = flag(fact);
    }
    for cue in sentence.all_cues() {
        for_cues[cue as usize] = YES;
    }
    input
}

fn flag(is_so: bool) -> i8 {
    if is_so { YES } else { 0 }
}
