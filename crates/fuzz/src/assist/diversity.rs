//! Orders texts so that each is as unlike those before it as can be.

use std::collections::BTreeMap;

use toolcanary_text::name_words;

/// Word counts, scaled to a length of one.
pub(super) struct Words(BTreeMap<String, f64>);

impl Words {
    pub fn of(text: &str) -> Self {
        let mut counts = BTreeMap::<String, f64>::new();
        for word in name_words(text).into_iter().filter(|word| word.len() > 2) {
            *counts.entry(word).or_default() += 1.0;
        }
        // A word that is said often must not drown the rest.
        for count in counts.values_mut() {
            *count = count.ln_1p();
        }
        let length = counts.values().map(|it| it * it).sum::<f64>().sqrt();
        for count in counts.values_mut() {
            *count /= length;
        }
        Self(counts)
    }

    /// The cosine of the two, from 0 to 1.
    pub fn likeness(&self, other: &Self) -> f64 {
        self.0.iter().filter_map(|(word, weight)| Some(weight * other.0.get(word)?)).sum()
    }
}

/// Greedy DPP-MAP: each next index is the one that most raises the determinant of the chosen texts' likeness
/// matrix. That gain is what is left of a text's length once the chosen are projected out, which a Cholesky
/// factor keeps up to date.
pub(super) fn order(texts: &[&str], max: usize) -> Vec<usize> {
    let words: Vec<Words> = texts.iter().map(|text| Words::of(text)).collect();
    let mut gains = vec![1.0_f64; texts.len()];
    let mut factors = vec![Vec::<f64>::new(); texts.len()];
    let mut left = Vec::from_iter(0..texts.len());
    let mut chosen = Vec::new();
    // Of equals, the one that the user named first.
    while chosen.len() < max
        && let Some(best) = left.iter().copied().min_by(|a, b| gains[*b].total_cmp(&gains[*a]))
    {
        left.retain(|index| *index != best);
        chosen.push(best);
        for &index in &left {
            let shared: f64 = factors[index].iter().zip(&factors[best]).map(|(a, b)| a * b).sum();
            let factor = (words[index].likeness(&words[best]) - shared) / gains[best].max(1e-9).sqrt();
            factors[index].push(factor);
            gains[index] -= factor * factor;
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::order;

    #[test]
    fn a_bug_that_the_chosen_ones_span_together_comes_last() {
        let texts =
            ["path escape", "path escape shell quote", "shell quote", "shell banana cherry", "path escape"];
        assert_eq!(order(&texts, 3), [0, 2, 3]);
        assert_eq!(order(&texts, 9).len(), 5);
    }
}
