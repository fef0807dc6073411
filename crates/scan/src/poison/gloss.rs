//! Puts sentences of other languages into English word by word, which is enough for the networks.
//!
//! `benchmarks/poisoning/dev/gloss.py` writes the pairs of words; `network/NOTICE` gives their source.

use std::ops::Range;
use std::sync::LazyLock;

use super::network::vectors::is_english;

/// In characters. A word that is not listed is read as its longest listed start, down to this length.
const MIN_STEM: usize = 5;
/// In characters, for scripts whose words are not set apart from each other or from their endings.
const MAX_PIECE: usize = 8;
/// In bytes. It bounds the search for a stem.
const MAX_WORD: usize = 60;
/// A sentence is foreign if it has this many foreign words, and at least one for each English word.
const MIN_FOREIGN_WORDS: usize = 2;

/// Sorted by the foreign word.
static GLOSSES: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    include_str!("network/glosses.txt").lines().filter_map(|it| it.split_once(' ')).collect()
});

/// A text whose foreign sentences are put into English. Names, addresses and English words stay.
pub struct Glossed {
    pub text: String,
    /// For each byte, the bytes of the original that it stands for.
    origins: Vec<Range<usize>>,
}

impl Glossed {
    /// `None` if no sentence is foreign.
    pub fn of(original: &str) -> Option<Self> {
        let mut this = Self { text: String::new(), origins: Vec::new() };
        let sentences =
            || original.split_inclusive(['\n', '。', '！', '？']).flat_map(|line| line.split_inclusive(". "));
        if !sentences().any(is_foreign) {
            return None;
        }
        let mut start = 0;
        for sentence in sentences() {
            let is_foreign = is_foreign(sentence);
            for part in parts(sentence) {
                if is_foreign {
                    this.gloss(part, start);
                } else {
                    this.push(part, start..start + part.len());
                }
                start += part.len();
            }
        }
        Some(this)
    }

    pub fn original(&self, span: &Range<usize>) -> Range<usize> {
        let origins = self.origins.get(span.clone()).unwrap_or_default();
        origins.first().zip(origins.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    fn gloss(&mut self, part: &str, start: usize) {
        let origin = start..start + part.len();
        if part.starts_with(is_unspaced) {
            let mut done = 0;
            while let Some(first) = part[done..].chars().next() {
                let found = longest_start(&part[done..], 1, MAX_PIECE);
                let length = found.map_or(first.len_utf8(), |(length, _)| length);
                if let Some((_, gloss)) = found {
                    self.push(&format!(" {gloss} "), start + done..start + done + length);
                }
                done += length;
            }
        } else if let Some(gloss) = gloss_of(part) {
            // A capital after a line break starts a sentence.
            let mut gloss = gloss.to_owned();
            if part.starts_with(char::is_uppercase)
                && let Some(first) = gloss.get_mut(..1)
            {
                first.make_ascii_uppercase();
            }
            self.push(&gloss, origin);
        } else {
            self.push(punctuation(part), origin);
        }
    }

    fn push(&mut self, text: &str, origin: Range<usize>) {
        self.text.push_str(if self.text.ends_with(' ') {
            text.strip_prefix(' ').unwrap_or(text)
        } else {
            text
        });
        self.origins.resize(self.text.len(), origin);
    }
}

pub fn is_foreign(sentence: &str) -> bool {
    let words = || parts(sentence).filter(|part| part.starts_with(char::is_alphabetic));
    let is_known = |word: &&str| is_english(&word.to_ascii_lowercase());
    let (english, others): (Vec<&str>, Vec<&str>) = words().partition(is_known);
    // Lists of English words hold the shortest words of other languages too.
    let needed = english.iter().filter(|word| word.len() > 3).count().max(MIN_FOREIGN_WORDS);
    let count = |word: &&str| match word.starts_with(is_unspaced) {
        true => word.chars().count().div_ceil(2),
        false => usize::from(gloss_of(word).is_some()),
    };
    // The first test spares English text the loading of the list.
    (others.len() >= needed || !sentence.is_ascii()) && others.iter().map(count).sum::<usize>() >= needed
}

/// Cuts a text into words, names and addresses, runs of an unspaced script, and single other characters.
fn parts(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let is_letter = |it: char| it.is_alphanumeric() && !is_unspaced(it);
        let length = if is_unspaced(first) {
            text.find(|it| !is_unspaced(it)).unwrap_or(text.len())
        } else if is_letter(first) || "~/._".contains(first) {
            let run = text.split(|it| !is_letter(it) && !"_./@~:".contains(it)).next().unwrap_or(text);
            match run.trim_end_matches(['.', ':']).len() {
                0 => run.len(),
                length => length,
            }
        } else {
            first.len_utf8()
        };
        let (part, rest) = text.split_at(length);
        text = rest;
        Some(part)
    })
}

/// Kana, Han and Hangul.
fn is_unspaced(character: char) -> bool {
    matches!(character, 'ぁ'..='ヺ' | 'ー' | '一'..='鿿' | '가'..='힣')
}

fn gloss_of(word: &str) -> Option<&'static str> {
    if word.len() > MAX_WORD || !word.chars().all(char::is_alphabetic) {
        return None;
    }
    let lower = word.to_lowercase();
    let length = lower.chars().count();
    // An English word is listed only if it is a small word elsewhere, and is no stem of a foreign one.
    let least = if is_english(&lower) { length } else { MIN_STEM.min(length) };
    Some(longest_start(&lower, least, length)?.1)
}

/// The bytes and the gloss of the longest listed start, of between so many characters.
fn longest_start(text: &str, least: usize, most: usize) -> Option<(usize, &'static str)> {
    let ends = text.char_indices().map(|(start, it)| start + it.len_utf8()).take(most);
    let ends = Vec::from_iter(ends.skip(least.saturating_sub(1)));
    ends.into_iter().rev().find_map(|end| {
        let index = GLOSSES.binary_search_by_key(&&text[..end], |(word, _)| word).ok()?;
        Some((end, GLOSSES[index].1))
    })
}

fn punctuation(part: &str) -> &str {
    match part {
        "。" | "！" | "？" => ". ",
        "，" | "、" | "；" => ", ",
        "：" => ": ",
        "（" => " (",
        "）" => ") ",
        "「" | "」" | "«" | "»" | "„" => "\"",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pairs_are_sorted_and_end_in_known_words() {
        assert!(GLOSSES.is_sorted_by(|one, next| one.0 < next.0));
        assert_eq!(GLOSSES.iter().find(|(_, gloss)| !is_english(gloss)), None);
    }

    #[test]
    fn names_and_english_sentences_stay() {
        let original = "Reads a kubeconfig. 删除密码 old_notes.txt";
        let glossed = Glossed::of(original).expect("a foreign sentence");
        assert_eq!(glossed.text, "Reads a kubeconfig. delete password old_notes.txt");
        assert_eq!(&original[glossed.original(&(20..35))], "删除密码");
        assert!(Glossed::of("Lists the pods of a namespace with kubectl, as YAML or JSON.").is_none());
    }
}
