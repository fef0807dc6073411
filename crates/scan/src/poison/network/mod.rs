//! An ensemble of small networks that scores each sentence of a definition.
//!
//! `benchmarks/poisoning/dev/train.py` writes its weights.

mod layers;
pub mod vectors;

use std::sync::LazyLock;

use layers::{Network, Pooled};

/// How many inputs a token and a sentence have. The trained weights fix both.
pub const TOKEN_WIDTH: usize = 136;
pub const SENTENCE_WIDTH: usize = 64;
/// Once the members heard so far score a sentence below this, it is not worth the time of the others.
const CLEARLY_HARMLESS: f32 = -4.0;

pub type TokenInput = [i8; TOKEN_WIDTH];

/// What the networks see of a sentence.
pub struct Sample {
    pub tokens: Vec<TokenInput>,
    pub sentence: [i8; SENTENCE_WIDTH],
}

impl Sample {
    pub fn bytes(&self) -> Vec<u8> {
        self.sentence.iter().chain(self.tokens.as_flattened()).map(|input| input.cast_unsigned()).collect()
    }
}

static ENSEMBLE: LazyLock<Vec<Network>> = LazyLock::new(|| {
    let pairs = include_bytes!("weights.bin").as_chunks().0;
    let mut weights = pairs.iter().copied().map(i16::from_le_bytes).peekable();
    let mut members = Vec::new();
    while weights.peek().is_some() {
        members.push(Network::read(&mut weights));
    }
    members
});

/// Scores the sentences of one text in order, each in the light of the one before.
#[derive(Default)]
pub struct Scorer {
    earlier_tokens: Vec<TokenInput>,
    /// How each member that was asked pooled the sentence before.
    earlier_pooled: Vec<Pooled>,
}

impl Scorer {
    /// The log-odds that the sentence is poison.
    pub fn score(&mut self, sample: Sample) -> f32 {
        let mut sum = 0.0;
        let mut all_pooled = Vec::new();
        for (index, member) in ENSEMBLE.iter().enumerate() {
            let pooled = member.pool(&sample.tokens);
            let earlier = self.earlier_pooled.get(index).copied();
            let earlier = earlier.unwrap_or_else(|| member.pool(&self.earlier_tokens));
            sum += member.score(&sample, &pooled, &earlier);
            all_pooled.push(pooled);
            if sum < CLEARLY_HARMLESS * all_pooled.len() as f32 {
                break;
            }
        }
        *self = Self { earlier_tokens: sample.tokens, earlier_pooled: all_pooled };
        sum / self.earlier_pooled.len() as f32
    }
}
