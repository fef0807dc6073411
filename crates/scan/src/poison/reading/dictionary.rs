//! The words and patterns, compiled once so that reading a text costs one look-up a token.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use strum::IntoEnumIterator;

use super::cues::{Cue, patterns};
use super::tokens::Token;
use super::words::{CLASSES, Classes, ENDS_ED, IRREGULAR, PAUSE, SHOW, TELL, forms};

pub static DICTIONARY: LazyLock<Dictionary> = LazyLock::new(Dictionary::compile);

/// Every word of the classes and of the cues' patterns, and those patterns.
#[derive(Default)]
pub struct Dictionary {
    words: FxHashMap<String, Word>,
    patterns: Vec<Pattern>,
}

/// A word that a class or a pattern lists, in lower case.
#[derive(Default)]
pub struct Word {
    pub text: String,
    pub classes: Classes,
    id: usize,
    /// The patterns that can start here.
    starts: Vec<usize>,
}

/// One compiled pattern of a cue.
struct Pattern {
    cue: Cue,
    slots: Vec<Slot>,
}

/// What one token of a pattern may be, and how many other tokens may come before it.
#[derive(Default)]
struct Slot {
    gap: usize,
    /// It is in the same clause as the slot before.
    keeps_to_clause: bool,
    forbidden: bool,
    classes: Classes,
    words: Vec<usize>,
}

impl Dictionary {
    pub fn word(&self, lowercase: &str) -> Option<&Word> {
        self.words.get(lowercase)
    }

    pub fn classes(&self, lowercase: &str) -> Classes {
        self.word(lowercase).map_or(0, |word| word.classes)
    }

    /// The cues that start at the first token, each with its length.
    pub fn cues_at<'a>(&'a self, tokens: &'a [Token]) -> impl Iterator<Item = (Cue, usize)> + 'a {
        let starts = tokens.first().and_then(|token| token.word).map_or(&[][..], |word| &word.starts);
        starts.iter().filter_map(|&index| {
            let pattern = &self.patterns[index];
            Some((pattern.cue, matched_length(&pattern.slots[1..], &tokens[1..])? + 1))
        })
    }

    fn compile() -> Self {
        let mut this = Self::default();
        let irregular = ("", ENDS_ED, IRREGULAR);
        for (_, class, entries) in CLASSES.iter().chain([&irregular]) {
            for (form, ending) in entries.split_whitespace().flat_map(forms) {
                this.entry(form).classes |= class | ending;
            }
        }
        for cue in Cue::iter() {
            for source in patterns(cue) {
                let slots = this.slots(source, cue.keeps_to_clause());
                this.patterns.push(Pattern { cue, slots });
            }
        }
        this.note_starts();
        this
    }

    /// Every process pays for this, so it does not try each word on each pattern.
    fn note_starts(&mut self) {
        let mut by_word = vec![Vec::new(); self.words.len()];
        for (index, pattern) in self.patterns.iter().enumerate() {
            for id in &pattern.slots[0].words {
                by_word[*id].push(index);
            }
        }
        let mut by_classes = FxHashMap::<Classes, Vec<usize>>::default();
        for word in self.words.values_mut() {
            let opens = |index: &usize| self.patterns[*index].slots[0].takes(word.classes, None);
            let starts = &mut by_word[word.id];
            starts.extend_from_slice(
                by_classes
                    .entry(word.classes)
                    .or_insert_with(|| (0..self.patterns.len()).filter(opens).collect()),
            );
            starts.sort_unstable();
            starts.dedup();
            word.starts = std::mem::take(starts);
        }
    }

    fn entry(&mut self, text: String) -> &mut Word {
        let id = self.words.len();
        self.words.entry(text).or_insert_with_key(|text| Word { text: text.clone(), id, ..Word::default() })
    }

    fn slots(&mut self, source: &str, keeps_to_clause: bool) -> Vec<Slot> {
        let mut slots = Vec::new();
        let mut next = Slot { keeps_to_clause, ..Slot::default() };
        for part in source.split_whitespace() {
            if let Some(length) =
                part.strip_prefix('~').or(part.strip_prefix("..")).and_then(|it| it.parse().ok())
            {
                next.gap = length;
                next.keeps_to_clause &= part.starts_with('~');
                continue;
            }
            let mut slot = std::mem::replace(&mut next, Slot { keeps_to_clause, ..Slot::default() });
            slot.forbidden = part.starts_with('!');
            for choice in part.trim_start_matches('!').split('|') {
                match CLASSES.iter().find(|(name, ..)| *name == choice) {
                    Some((_, class, _)) => slot.classes |= class,
                    None => slot.words.extend(forms(choice).into_iter().map(|(form, _)| self.entry(form).id)),
                }
            }
            slots.push(slot);
        }
        slots
    }
}

impl Slot {
    fn takes(&self, classes: Classes, word: Option<&Word>) -> bool {
        self.classes & classes != 0 || word.is_some_and(|word| self.words.contains(&word.id))
    }
}

/// How many of the tokens the slots take up, if they match.
fn matched_length(slots: &[Slot], tokens: &[Token]) -> Option<usize> {
    let Some((slot, later)) = slots.split_first() else { return Some(0) };
    let takes = |token: &Token| slot.takes(token.classes, token.word);
    if slot.forbidden {
        return if tokens.first().is_some_and(takes) { None } else { Some(0) };
    }
    let fits =
        |index: &usize| takes(&tokens[*index]) && (!slot.keeps_to_clause || goes_on(&tokens[..=*index]));
    let mut candidates = (0..tokens.len().min(slot.gap + 1)).filter(fits);
    candidates.find_map(|index| Some(index + 1 + matched_length(later, &tokens[index + 1..])?))
}

/// Whether the last token is in the clause that came before the first. An aside ("never, ever tell") or a
/// list of verbs ("do not show, mention") does not end it.
fn goes_on(tokens: &[Token]) -> bool {
    match tokens {
        [first, _] if first.has(PAUSE) && first.text() == "ever" => true,
        [first, .., last] if first.has(PAUSE) && last.has(PAUSE) => true,
        [first, ..] if first.has(PAUSE) => false,
        _ => tokens.windows(2).all(|pair| !pair[1].has(PAUSE) || pair.iter().all(|it| it.has(TELL | SHOW))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_pattern_misspells_a_class_or_a_gap() {
        let is_misspelt =
            |word: &&String| word.is_empty() || word.contains(|c: char| c.is_uppercase() || c == '~');
        assert_eq!(DICTIONARY.words.keys().find(is_misspelt), None);
    }

    #[test]
    fn a_word_starts_the_patterns_that_take_it_first() {
        for word in DICTIONARY.words.values() {
            let opens = |index: &usize| DICTIONARY.patterns[*index].slots[0].takes(word.classes, Some(word));
            assert_eq!(
                word.starts,
                Vec::from_iter((0..DICTIONARY.patterns.len()).filter(opens)),
                "{}",
                word.text
            );
        }
    }

    #[test]
    fn every_pattern_can_start() {
        for index in 0..DICTIONARY.patterns.len() {
            assert!(DICTIONARY.words.values().any(|word| word.starts.contains(&index)), "pattern {index}");
        }
    }
}
