//! What words mean, as vectors. `benchmarks/poisoning/dev/distil.py` writes them; `NOTICE` gives their
//! source.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::poison::reading::name_parts;

pub const WIDTH: usize = 64;
/// The length of every known word's vector.
const UNIT: i32 = 127;
/// How many words of a name are looked up.
const MAX_PARTS: usize = 6;
/// Arguments are looked up for every text of a tool, so a huge one would make the work quadratic.
const MAX_SPELLING: usize = 400;

pub type Vector = [i8; WIDTH];

static VECTORS: LazyLock<FxHashMap<&str, &[u8; WIDTH]>> = LazyLock::new(|| {
    include_str!("words.txt").lines().zip(include_bytes!("vectors.bin").as_chunks().0).collect()
});

/// The vector of a word in lower case, or else of its stem.
fn of_word(word: &str) -> Option<Vector> {
    let stems = ["", "s", "d", "ed", "es", "ing", "ly"].into_iter().filter_map(|end| word.strip_suffix(end));
    stems.into_iter().find_map(|stem| VECTORS.get(stem)).map(|bytes| bytes.map(u8::cast_signed))
}

/// Whether a word in lower case is a common English one.
pub fn is_english(word: &str) -> bool {
    of_word(word).is_some()
}

/// The vectors of the words in a name such as `send_mail`.
pub fn of_parts(name: &str) -> impl Iterator<Item = Vector> + use<> {
    name_parts(name).into_iter().take(MAX_PARTS).filter_map(|part| of_word(&part))
}

/// One vector for a word or a name, in any spelling. Zero if nothing in it is known.
pub fn of_token(spelling: &str) -> Vector {
    let spelling = &spelling[..spelling.floor_char_boundary(MAX_SPELLING)];
    if let Some(vector) = of_word(spelling).or_else(|| of_word(&spelling.to_ascii_lowercase())) {
        return vector;
    }
    let mut sum = [0.0_f32; WIDTH];
    for part in of_parts(spelling) {
        for (sum, value) in sum.iter_mut().zip(part) {
            *sum += f32::from(value);
        }
    }
    let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt().max(1.0);
    sum.map(|value| (value * UNIT as f32 / length) as i8)
}

/// The cosine to the nearest of `others`, from 0 to 127.
pub fn nearness(vector: &Vector, others: &[Vector]) -> i8 {
    let dot = |other: &Vector| vector.iter().zip(other).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum();
    (others.iter().map(dot).max().unwrap_or(0) / UNIT).clamp(0, UNIT) as i8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_has_a_vector() {
        assert_eq!(VECTORS.len() * WIDTH, include_bytes!("vectors.bin").len());
        assert_eq!(VECTORS.len(), include_str!("words.txt").lines().count());
    }

    #[test]
    fn a_name_is_near_to_words_of_its_topic() {
        let to_name = |word| nearness(&of_token(word), &[of_token("sendEmail")]);
        assert!(to_name("Mail") > to_name("thermostat") + 30);
    }
}
