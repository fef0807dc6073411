//! One network: a layer for each token, a convolution over three tokens, pooling, and a layer for the
//! sentence.
//!
//! `benchmarks/poisoning/dev/layers.py` is its twin for training.

use super::{SENTENCE_WIDTH, Sample, TOKEN_WIDTH, TokenInput};

/// The outputs of the layers for a token, a window and a sentence. The trained weights fix them.
const NARROW: usize = 64;
const WIDE: usize = 96;
const HEAD: usize = 32;
/// Inputs and weights are stored as whole numbers of these fractions.
const INPUT_STEP: f32 = 1.0 / 64.0;
const WEIGHT_STEP: f32 = 1.0 / 4096.0;

/// A dense layer, stored as a row for each input and then the bias.
struct Layer<const OUT: usize> {
    rows: Vec<[f32; OUT]>,
    bias: [f32; OUT],
}

impl<const OUT: usize> Layer<OUT> {
    fn read(inputs: usize, weights: &mut impl Iterator<Item = i16>) -> Self {
        let mut row = || std::array::from_fn(|_| f32::from(weights.next().unwrap_or(0)) * WEIGHT_STEP);
        Self { rows: (0..inputs).map(|_| row()).collect(), bias: row() }
    }

    fn apply(&self, inputs: &[f32]) -> [f32; OUT] {
        // Most inputs are zero. Listing the others without a branch is quicker than skipping them.
        let mut live = [0_u8; 256];
        let mut count = 0;
        for (index, input) in (0..=u8::MAX).zip(inputs) {
            live[count] = index;
            count += usize::from(*input != 0.0);
        }
        let mut sums = self.bias;
        for &index in &live[..count] {
            let (input, row) = (inputs[usize::from(index)], &self.rows[usize::from(index)]);
            // Unlike an iterator, this is bearable in a debug build too.
            let mut at = 0;
            while at < OUT {
                sums[at] += input * row[at];
                at += 1;
            }
        }
        sums
    }

    fn rectified(&self, inputs: &[f32]) -> [f32; OUT] {
        self.apply(inputs).map(|sum| sum.max(0.0))
    }
}

/// The strongest response of each filter to a sentence.
pub type Pooled = [f32; WIDE];

/// One member of the ensemble.
pub struct Network {
    token: Layer<NARROW>,
    window: Layer<WIDE>,
    sentence: Layer<HEAD>,
    verdict: Layer<1>,
}

impl Network {
    pub fn read(weights: &mut impl Iterator<Item = i16>) -> Self {
        const { assert!(TOKEN_WIDTH <= 256 && 3 * NARROW <= 256 && 2 * WIDE + SENTENCE_WIDTH <= 256) };
        Self {
            token: Layer::read(TOKEN_WIDTH, weights),
            window: Layer::read(3 * NARROW, weights),
            sentence: Layer::read(2 * WIDE + SENTENCE_WIDTH, weights),
            verdict: Layer::read(HEAD, weights),
        }
    }

    pub fn pool(&self, tokens: &[TokenInput]) -> Pooled {
        let mut row = vec![[0.0; NARROW]; tokens.len() + 2];
        for (slot, token) in row[1..].iter_mut().zip(tokens) {
            *slot = self.token.rectified(&token.map(scaled));
        }
        let mut pooled: Pooled = [0.0; WIDE];
        for window in row.windows(3) {
            let responses = self.window.apply(window.as_flattened());
            for (strongest, response) in pooled.iter_mut().zip(responses) {
                *strongest = strongest.max(response);
            }
        }
        pooled
    }

    /// The log-odds that a sentence is poison, given how it and the one before it were pooled.
    pub fn score(&self, sample: &Sample, pooled: &Pooled, earlier: &Pooled) -> f32 {
        let inputs = [&pooled[..], earlier, &sample.sentence.map(scaled)].concat();
        self.verdict.apply(&self.sentence.rectified(&inputs))[0]
    }
}

fn scaled(input: i8) -> f32 {
    f32::from(input) * INPUT_STEP
}
