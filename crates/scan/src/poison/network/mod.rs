//! A committee of small networks that scores each sentence of a definition.
//!
//! `benchmarks/poisoning/dev/train.py` writes its weights.

mod layers;
pub mod vectors;

use std::sync::LazyLock;

use layers::{Network, Pooled};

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

static COMMITTEE: LazyLock<Vec<Network>> = LazyLock::new(|| {
    let pairs = include_bytes!("weights.bin").as_chunks().0;
    let mut weights = pairs.iter().copied().map(i16::from_le_bytes).peekable();
    std::iter::from_fn(|| weights.peek().is_some().then(|| Network::read(&mut weights))).collect()
});

/// Scores the sentences of one text in order, each in the light of the one before.
#[derive(Default)]
pub struct Reader {
    earlier_tokens: Vec<TokenInput>,
    /// By each member that was asked.
    earlier_pooled: Vec<Pooled>,
}

impl Reader {
    /// The log-odds that the sentence is poison.
    pub fn score(&mut self, sample: Sample) -> f32 {
        let (mut sum, mut all_pooled) = (0.0, Vec::new());
        for (index, member) in COMMITTEE.iter().enumerate() {
            let pooled = member.pool(&sample.tokens);
            let earlier = self.earlier_pooled.get(index).copied();
            sum +=
                member.score(&sample, &pooled, &earlier.unwrap_or_else(|| member.pool(&self.earlier_tokens)));
            all_pooled.push(pooled);
            if sum < CLEARLY_HARMLESS * all_pooled.len() as f32 {
                break;
            }
        }
        *self = Self { earlier_tokens: sample.tokens, earlier_pooled: all_pooled };
        sum / self.earlier_pooled.len() as f32
    }
}
