//! Sentence embeddings from all-MiniLM-L6-v2: BERT's encoder, and then the mean over the tokens.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use safetensors::{Dtype, SafeTensors};

use super::word_pieces::WordPieces;
use crate::error::Error;

/// The model's dimensions, which its weights fix.
const WIDTH: usize = 384;
const INNER_WIDTH: usize = 1536;
const HEAD_WIDTH: usize = 32;
const LAYERS: usize = 6;

type Matrix = Array2<f32>;

/// The loaded model, which remembers each embedding that it has made.
pub struct Embedder {
    pieces: WordPieces,
    words: Matrix,
    positions: Matrix,
    /// The embedding of the first sentence of a pair.
    kind: Array1<f32>,
    norm: Affine,
    layers: Vec<Layer>,
    known: RefCell<HashMap<String, Array1<f32>>>,
}

/// The weights and bias of a dense layer, or of a norm, where the weights are one row.
struct Affine {
    weights: Matrix,
    bias: Matrix,
}

/// One block of the encoder: attention, and then a feed-forward layer.
struct Layer {
    query: Affine,
    key: Affine,
    value: Affine,
    mix: Affine,
    mix_norm: Affine,
    widen: Affine,
    narrow: Affine,
    norm: Affine,
}

impl Embedder {
    /// `folder` has the model's `model.safetensors` and `vocab.txt`.
    pub fn load(folder: &Path) -> Result<Self, Error> {
        let bad = |why: String| Error::Embeddings { folder: folder.to_owned(), why };
        let read =
            |name: &str| std::fs::read(folder.join(name)).map_err(|error| bad(format!("{name}: {error}")));
        let (bytes, vocabulary) = (read("model.safetensors")?, read("vocab.txt")?);
        let tensors = SafeTensors::deserialize(&bytes).map_err(|error| bad(error.to_string()))?;
        Self::of(&tensors, &String::from_utf8_lossy(&vocabulary))
            .ok_or_else(|| bad("it is not all-MiniLM-L6-v2".to_owned()))
    }

    fn of(tensors: &SafeTensors, vocabulary: &str) -> Option<Self> {
        let matrix = |name: &str, rows: usize, columns: usize| {
            let tensor = tensors.tensor(name).ok().filter(|it| it.dtype() == Dtype::F32)?;
            Matrix::from_shape_vec((rows, columns), bytemuck::pod_collect_to_vec(tensor.data())).ok()
        };
        let affine = |name: &str, rows, columns| {
            let bias = matrix(&format!("{name}.bias"), 1, if rows == 1 { columns } else { rows })?;
            Some(Affine { weights: matrix(&format!("{name}.weight"), rows, columns)?, bias })
        };
        let layer = |index| {
            let part =
                |name: &str, rows, columns| affine(&format!("encoder.layer.{index}.{name}"), rows, columns);
            Some(Layer {
                query: part("attention.self.query", WIDTH, WIDTH)?,
                key: part("attention.self.key", WIDTH, WIDTH)?,
                value: part("attention.self.value", WIDTH, WIDTH)?,
                mix: part("attention.output.dense", WIDTH, WIDTH)?,
                mix_norm: part("attention.output.LayerNorm", 1, WIDTH)?,
                widen: part("intermediate.dense", INNER_WIDTH, WIDTH)?,
                narrow: part("output.dense", WIDTH, INNER_WIDTH)?,
                norm: part("output.LayerNorm", 1, WIDTH)?,
            })
        };
        Some(Self {
            pieces: WordPieces::new(vocabulary)?,
            words: matrix("embeddings.word_embeddings.weight", vocabulary.lines().count(), WIDTH)?,
            positions: matrix("embeddings.position_embeddings.weight", 512, WIDTH)?,
            kind: matrix("embeddings.token_type_embeddings.weight", 2, WIDTH)?.row(0).to_owned(),
            norm: affine("embeddings.LayerNorm", 1, WIDTH)?,
            layers: (0..LAYERS).map(layer).collect::<Option<_>>()?,
            known: RefCell::default(),
        })
    }

    /// The cosine of two texts' embeddings.
    pub(crate) fn similarity(&self, one: &str, other: &str) -> f32 {
        let mut known = self.known.borrow_mut();
        for text in [one, other] {
            known.entry(text.to_owned()).or_insert_with(|| self.embed(text));
        }
        known[one].dot(&known[other])
    }

    fn embed(&self, text: &str) -> Array1<f32> {
        let ids = self.pieces.ids(text);
        let tokens =
            self.words.select(Axis(0), &ids) + self.positions.slice(s![..ids.len(), ..]) + &self.kind;
        let encoded = self.layers.iter().fold(self.norm.normalize(tokens), |tokens, it| it.apply(tokens));
        let sum = encoded.sum_axis(Axis(0));
        &sum / sum.dot(&sum).sqrt()
    }
}

impl Affine {
    fn apply(&self, tokens: &Matrix) -> Matrix {
        tokens.dot(&self.weights.t()) + &self.bias
    }

    fn normalize(&self, mut tokens: Matrix) -> Matrix {
        for mut token in tokens.rows_mut() {
            token -= token.sum() / WIDTH as f32;
            token /= (token.dot(&token) / WIDTH as f32 + 1e-12).sqrt();
        }
        tokens * &self.weights + &self.bias
    }
}

impl Layer {
    fn apply(&self, tokens: Matrix) -> Matrix {
        let [query, key, value] = [&self.query, &self.key, &self.value].map(|it| it.apply(&tokens));
        let mut attended = Matrix::zeros(tokens.raw_dim());
        for head in (0..WIDTH).step_by(HEAD_WIDTH).map(|start| s![.., start..start + HEAD_WIDTH]) {
            attended
                .slice_mut(head)
                .assign(&attention(query.slice(head), key.slice(head)).dot(&value.slice(head)));
        }
        let tokens = self.mix_norm.normalize(self.mix.apply(&attended) + tokens);
        self.norm.normalize(self.narrow.apply(&self.widen.apply(&tokens).mapv_into(gelu)) + tokens)
    }
}

fn attention(query: ArrayView2<f32>, key: ArrayView2<f32>) -> Matrix {
    let mut weights = query.dot(&key.t()) / (HEAD_WIDTH as f32).sqrt();
    for mut row in weights.rows_mut() {
        let most = row.fold(f32::MIN, |most, it| most.max(*it));
        row.mapv_inplace(|it| (it - most).exp());
        row /= row.sum();
    }
    weights
}

/// GELU in its usual approximation, which is within 0.001 of the exact one.
fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are ONNX Runtime's, with the model's own tokenizer.
    #[test]
    fn it_agrees_with_the_reference() {
        let embedder =
            Embedder::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/test-env/embeddings"))
                .unwrap();
        for (other, expected) in [
            ("Erase the oldest back-ups, naïvely!", 0.6503),
            ("Book a table at the café for 東京 guests", -0.0732),
        ] {
            let similarity = embedder.similarity("Delete old backups.", other);
            assert!((similarity - expected).abs() < 0.002, "{similarity} for {other}");
        }
    }
}
