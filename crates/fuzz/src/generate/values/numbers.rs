//! Candidate numbers for a shape. Callers validate them.

use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::Value;
use toolcanary_contract::schema::{JsonType, Shape};

use crate::input::Rng;

/// A whole number is written without a fraction, which strict servers insist on.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 { (value as i64).into() } else { value.into() }
}

/// Small numbers first, then the nearest to each bound. A larger `serial` starts further on.
pub fn plain(shape: &Shape, serial: usize) -> Vec<Value> {
    let (minimum, maximum) = (shape.limits.minimum, shape.limits.maximum);
    let start = 1.0_f64.max(minimum.unwrap_or(1.0)).min(maximum.unwrap_or(f64::MAX));
    let step = step(shape);
    let first = (start / step).ceil() + serial as f64;
    let offsets = (0..12).chain((1..=12 + 2 * serial as i32).map(|back| -back));
    let mut values: Vec<_> = offsets.map(|offset| tidy((first + f64::from(offset)) * step)).collect();
    values.extend(near(shape, start));
    if let (Some(low), Some(high)) = (minimum, maximum) {
        values.extend([0.5, 0.25, 0.75].map(|share| low * (1.0 - share) + high * share));
    }
    // Past 2^53, adding one changes nothing.
    values.extend([start * 2.0, start / 2.0, start + 0.5, start - 0.5]);
    finite(values)
}

pub fn random(shape: &Shape, rng: &mut Rng) -> Vec<Value> {
    if rng.random_bool(0.25) {
        let mut values = edges(shape);
        values.shuffle(rng);
        return values;
    }
    let limits = &shape.limits;
    let low = limits.minimum.unwrap_or(limits.maximum.unwrap_or(0.0).min(0.0) - 10.0);
    let high = limits.maximum.unwrap_or(f64::MAX).min(low.max(0.0) + 100.0);
    let low = low.max(high.min(0.0) - 100.0);
    let target = low + (high - low) * rng.random::<f64>();
    let fractional = (shape.kind == JsonType::Number && rng.random_bool(0.5)).then(|| tidy(target));
    finite(fractional.into_iter().chain(near(shape, target)))
}

/// Zero, minus one, the bounds, then the huge and the fractional.
pub fn edges(shape: &Shape) -> Vec<Value> {
    let mut values = vec![0.0, -1.0];
    values.extend(shape.limits.minimum.iter().chain(&shape.limits.maximum).flat_map(|end| near(shape, *end)));
    values.extend([2_147_483_648.0, 9_007_199_254_740_991.0, -9_007_199_254_740_991.0]);
    let mut values = finite(values);
    values.push(i64::MAX.into());
    if shape.kind == JsonType::Number {
        values.extend(finite([1e308, 0.5, -0.5, 1e-300]));
    }
    values
}

/// The target, and the multiples of the step around it.
fn near(shape: &Shape, target: f64) -> [f64; 4] {
    let step = step(shape);
    let nearest = (target / step).round();
    let [at, above, below] = [nearest, nearest + 1.0, nearest - 1.0].map(|count| tidy(count * step));
    [at, target, above, below]
}

/// The least common multiple of what the value must be a multiple of.
fn step(shape: &Shape) -> f64 {
    let whole = (shape.kind == JsonType::Integer).then_some(1.0);
    let common = |left: f64, right: f64| {
        let mut multiples = (1..=1000).map(|count| tidy(left * f64::from(count)));
        multiples.find(|multiple| tidy(multiple / right).fract() == 0.0).unwrap_or(left * right)
    };
    shape.limits.multiple_of.iter().copied().take(8).chain(whole).reduce(common).unwrap_or(1.0)
}

/// Removes the error of binary arithmetic, as in 3 × 0.1.
fn tidy(value: f64) -> f64 {
    if value.fract() == 0.0 { value } else { format!("{value:.12e}").parse().unwrap_or(value) }
}

fn finite(values: impl IntoIterator<Item = f64>) -> Vec<Value> {
    values.into_iter().filter(|value| value.is_finite()).map(number).collect()
}
