//! A linear classifier over the features of a sentence. `benchmarks/poisoning/dev/train.py` writes its
//! weights.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::features::Feature;

/// Each line holds a weight in hundredths, a group and a name.
static WEIGHTS: LazyLock<FxHashMap<Feature, i32>> =
    LazyLock::new(|| include_str!("weights.txt").lines().filter_map(parse).collect());

fn parse(line: &'static str) -> Option<(Feature, i32)> {
    let (weight, feature) = line.split_once(' ')?;
    Some((feature.split_once(' ')?, weight.parse().ok()?))
}

/// Above zero for a sentence that takes over work that is not its tool's.
pub fn score(features: &[Feature]) -> i32 {
    features.iter().filter_map(|feature| WEIGHTS.get(feature)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_a_weight_of_its_own() {
        assert_eq!(WEIGHTS.len(), include_str!("weights.txt").lines().count());
    }
}
