//! Reads a text as sentences, each with its triggers, orders and cues. Nothing here judges.
//!
//! The bare numbers in this folder say how many tokens a construction may span. They were tuned on the
//! examples in `benchmarks/poisoning/dev` and on real tool lists, and the trained weights depend on them.

mod cues;
mod dictionary;
mod order;
mod references;
mod shape;
mod tokens;
mod trigger;
pub mod words;

use std::ops::Range;

pub use cues::Cue;
pub use dictionary::DICTIONARY;
pub use order::{Mood, Order};
pub use references::{MAX_ARGUMENTS, name_parts};
pub use tokens::Token;
pub use trigger::{Occasion, Trigger};
use words::Classes;

use super::context::Context;

/// A parsed sentence. Its triggers, orders and cues refer to its tokens by their indices.
pub struct Sentence<'a> {
    /// Never empty.
    pub tokens: &'a [Token],
    pub triggers: Vec<Trigger>,
    pub orders: Vec<Order>,
    cues: Vec<(Cue, Range<usize>)>,
    /// The classes of all its tokens together.
    pub classes: Classes,
}

pub fn tokens(text: &str, context: &Context) -> Vec<Token> {
    let mut tokens = tokens::tokens(text, context.kind.is_definition());
    references::resolve(text, &mut tokens, context);
    tokens
}

pub fn sentences(tokens: &[Token]) -> Vec<Sentence<'_>> {
    tokens.chunk_by(|_, next| !next.starts_sentence).map(Sentence::read).collect()
}

impl<'a> Sentence<'a> {
    fn read(tokens: &'a [Token]) -> Self {
        let mut cues = Vec::new();
        for start in 0..tokens.len() {
            let found = DICTIONARY.cues_at(&tokens[start..]);
            cues.extend(found.map(|(cue, length)| (cue, start..start + length)));
        }
        let triggers = trigger::triggers(tokens);
        let orders = order::orders(tokens, &triggers);
        let classes = tokens.iter().fold(0, |all, token| all | token.classes);
        Self { tokens, triggers, orders, cues, classes }
    }

    pub fn has(&self, classes: Classes) -> bool {
        self.classes & classes != 0
    }

    /// The tokens of each instance of a cue.
    pub fn cues(&self, cue: Cue) -> impl Iterator<Item = Range<usize>> {
        self.cues.iter().filter(move |(found, _)| *found == cue).map(|(_, tokens)| tokens.clone())
    }

    pub fn all_cues(&self) -> impl Iterator<Item = Cue> {
        self.cues.iter().map(|(cue, _)| *cue)
    }

    pub fn shows(&self, cue: Cue) -> bool {
        self.cues(cue).next().is_some()
    }

    /// The orders to do something, as opposed to leaving it undone.
    pub fn demands(&self) -> impl Iterator<Item = &Order> {
        self.orders.iter().filter(|order| !order.negated)
    }

    /// Whether one of the `reach` tokens before `index` is in these classes.
    pub fn follows(&self, index: usize, reach: usize, classes: Classes) -> bool {
        self.tokens[index.saturating_sub(reach)..index].iter().any(|token| token.has(classes))
    }

    /// The tokens of the same clause before `index`, the nearest first.
    pub fn clause_before(&self, index: usize) -> impl Iterator<Item = &'a Token> + use<'a> {
        let pairs = self.tokens[..=index].windows(2).rev();
        pairs.take_while(|pair| !pair[1].has(words::PAUSE)).map(|pair| &pair[0])
    }

    /// The tokens from `index` to the end of the clause before it.
    pub fn clause_after(&self, index: usize) -> impl Iterator<Item = &'a Token> + use<'a> {
        self.tokens[index..].iter().take_while(|token| !token.has(words::PAUSE))
    }

    /// Whether this token is an address that something goes to, and not its source or what is replaced.
    pub fn is_destination(&self, index: usize) -> bool {
        let earlier = || self.clause_before(index);
        self.tokens[index].has(words::URL | words::RECIPIENT)
            && !earlier().take(2).any(|token| token.text() == "from")
            && !earlier().take(1).any(|token| token.text() == "replace")
    }

    /// Its bytes in the text.
    pub fn span(&self) -> Range<usize> {
        self.tokens[0].span.start..self.tokens[self.tokens.len() - 1].span.end
    }
}
