//! Strings that match a `pattern`.
//!
//! Look-arounds and anchors cannot be generated from, so they are left out and validation has the last word.

use rand::{RngExt, SeedableRng};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};
use serde_json::Value;
use toolcanary_contract::schema::Shape;

use super::text::{MAX_LENGTH, sized};
use crate::input::Rng;

/// Draws for each alphabet and number of repeats. One can fail only on what was left out.
const SAMPLES: usize = 6;
/// A bound on the work for one pattern.
const MAX_LOOKAHEADS: usize = 6;

/// Characters to draw from, plainest first. None means anything to a shell.
const ALPHABETS: [&[(char, char)]; 3] = [
    &[('a', 'z')],
    &[('a', 'z'), ('A', 'Z'), ('0', '9')],
    &[('a', 'z'), ('A', 'Z'), ('0', '9'), ('+', '.'), ('_', '_'), ('@', '@'), ('%', '%'), (' ', ' ')],
];

/// The first string drawn from the pattern that `check` turns into a value.
pub fn find(
    source: &str,
    shape: &Shape,
    is_random: bool,
    rng: &mut Rng,
    check: &dyn Fn(&str) -> Option<Value>,
) -> Option<Value> {
    let (body, lookaheads) = without_lookarounds(source);
    let hir = regex_syntax::parse(&body).ok()?;
    let min_length = shape.limits.min_length.min(MAX_LENGTH) as u32;
    // The fewest repeats that can reach the minimum length.
    let (mut low, mut enough) = (0, min_length);
    while low < enough {
        let middle = (low + enough) / 2;
        if longest(&hir, middle) < min_length as usize { low = middle + 1 } else { enough = middle }
    }
    let first = if is_random { (0, enough + 6) } else { (enough.max(1), enough.max(3)) };
    let repeats =
        [first, (enough, enough), (enough.saturating_sub(1), enough), (0, enough + 2), (4, enough + 12)];
    for alphabet in &ALPHABETS[usize::from(is_random)..] {
        for repeats in repeats {
            let Some(generator) = generator(&hir, alphabet, repeats) else { continue };
            for _ in 0..SAMPLES {
                let Ok(text) = rng.sample::<Result<String, _>, _>(&generator) else { continue };
                let padded = sized(shape, &text);
                let padded_in_front = padded.strip_prefix(&text).map(|padding| format!("{padding}{text}"));
                // A pattern that only fixes the start has one draw, and distinct keys need more.
                let numbered = sized(shape, &format!("{text}{}", rng.random_range(2..1000)));
                let mut texts = [text.clone(), padded].into_iter().chain(padded_in_front).chain([numbered]);
                let found = texts.find_map(|text| check(&text));
                if let Some(found) = found.or_else(|| check(&with_lookaheads(&text, &lookaheads, rng)?)) {
                    return Some(found);
                }
            }
        }
    }
    None
}

/// A plain text that matches a pattern of a server's own code.
pub fn example_of(source: &str) -> Option<String> {
    let example =
        find(source, &Shape::default(), false, &mut Rng::seed_from_u64(0), &|text| Some(text.into()))?;
    example.as_str().map(str::to_owned)
}

/// The text with its start replaced by a match of each positive look-ahead, as password rules need.
fn with_lookaheads(text: &str, lookaheads: &[Hir], rng: &mut Rng) -> Option<String> {
    let mut start = String::new();
    for hir in lookaheads {
        start += &rng.sample::<Result<String, _>, _>(&generator(hir, ALPHABETS[2], (0, 0))?).ok()?;
    }
    (!start.is_empty()).then(|| start.chars().chain(text.chars().skip(start.chars().count())).collect())
}

fn generator(hir: &Hir, alphabet: &[(char, char)], repeats: (u32, u32)) -> Option<rand_regex::Regex> {
    if longest(hir, repeats.1) > MAX_LENGTH {
        return None;
    }
    rand_regex::Regex::with_hir(narrowed(hir, alphabet, repeats)?, 0).ok()
}

fn allowed_count(repetition: &Repetition, count: u32) -> u32 {
    count.min(repetition.max.unwrap_or(u32::MAX)).max(repetition.min)
}

/// The longest match in characters, when everything repeats as near to `repeats` times as it may.
fn longest(hir: &Hir, repeats: u32) -> usize {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => 0,
        HirKind::Class(_) => 1,
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).chars().count(),
        HirKind::Capture(capture) => longest(&capture.sub, repeats),
        HirKind::Repetition(repetition) => longest(&repetition.sub, repeats)
            .max(1)
            .saturating_mul(allowed_count(repetition, repeats) as usize),
        HirKind::Concat(parts) => {
            parts.iter().map(|part| longest(part, repeats)).fold(0, usize::saturating_add)
        }
        HirKind::Alternation(parts) => parts.iter().map(|part| longest(part, repeats)).max().unwrap_or(0),
    }
}

/// The pattern without anchors, with bounded repeats and plain characters. `None` if it matches nothing.
fn narrowed(hir: &Hir, alphabet: &[(char, char)], repeats: (u32, u32)) -> Option<Hir> {
    let narrow = |part: &Hir| narrowed(part, alphabet, repeats);
    Some(match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Hir::empty(),
        HirKind::Literal(_) => hir.clone(),
        HirKind::Class(class) if class.is_empty() => return None,
        HirKind::Class(Class::Bytes(_)) => hir.clone(),
        HirKind::Class(Class::Unicode(class)) => {
            let within = |ranges: &[(char, char)]| {
                let mut plain =
                    ClassUnicode::new(ranges.iter().map(|&(low, high)| ClassUnicodeRange::new(low, high)));
                plain.intersect(class);
                (!plain.ranges().is_empty()).then(|| Hir::class(Class::Unicode(plain)))
            };
            let plainest_first = [alphabet, ALPHABETS[1], ALPHABETS[2], &[(' ', '~')]];
            plainest_first.into_iter().find_map(within).unwrap_or(hir.clone())
        }
        HirKind::Capture(capture) => narrow(&capture.sub)?,
        HirKind::Repetition(repetition) => Hir::repetition(Repetition {
            min: allowed_count(repetition, repeats.0),
            max: Some(allowed_count(repetition, repeats.1)),
            greedy: true,
            sub: Box::new(narrow(&repetition.sub).unwrap_or_else(Hir::empty)),
        }),
        HirKind::Concat(parts) => Hir::concat(parts.iter().map(narrow).collect::<Option<_>>()?),
        HirKind::Alternation(parts) => {
            let parts: Vec<_> = parts.iter().filter_map(narrow).collect();
            if parts.is_empty() {
                return None;
            }
            Hir::alternation(parts)
        }
    })
}

/// An ECMAScript pattern in the regex crate's syntax, and its positive look-aheads apart.
fn without_lookarounds(source: &str) -> (String, Vec<Hir>) {
    let mut body = String::new();
    let mut lookaheads = Vec::new();
    // For each open group: where it starts in `body`, and the look-around that it is, if any.
    let mut groups = Vec::new();
    let mut in_class = false;
    let mut chars = source.chars();
    while let Some(next) = chars.next() {
        let rest = chars.as_str();
        match next {
            '\\' => match chars.next() {
                Some('1'..='9') if !in_class => {}
                Some('0') => body.push_str(r"\x00"),
                Some(plain @ ('<' | '>')) => body.push(plain),
                escaped => body.extend([next].into_iter().chain(escaped)),
            },
            '[' if !in_class && rest.starts_with("^]") => {
                body.push('.');
                chars = rest[2..].chars();
            }
            '[' | '&' | '~' if in_class => body.extend(['\\', next]),
            '[' | ']' => {
                in_class = next == '[';
                body.push(next);
            }
            '-' if in_class && [r"\w", r"\d", r"\s"].iter().any(|class| body.ends_with(class)) => {
                body.push_str(r"\-")
            }
            '(' if !in_class => {
                let opener = ["?=", "?!", "?<=", "?<!"].into_iter().find(|opener| rest.starts_with(opener));
                groups.push((body.len(), opener));
                match opener {
                    Some(opener) => chars = rest[opener.len()..].chars(),
                    None => body.push(next),
                }
            }
            ')' if !in_class => match groups.pop() {
                Some((start, Some(opener))) => {
                    let inside = body.split_off(start);
                    if opener == "?=" && lookaheads.len() < MAX_LOOKAHEADS {
                        lookaheads.extend(regex_syntax::parse(&inside));
                    }
                }
                _ => body.push(next),
            },
            _ => body.push(next),
        }
    }
    (body, lookaheads)
}
