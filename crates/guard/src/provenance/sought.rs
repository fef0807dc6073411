//! A call's values, in the forms in which somebody's text would hold them.

use toolcanary_contract::Consequence;

use super::attempt::Attempt;
use super::memory::{Sieve, holds};
use super::words::{self, comparable, hash_of};
use crate::effect::Use;
use crate::values::address;

/// A shorter phrase or number turns up by chance.
const MIN_PHRASE_BYTES: usize = 8;
const MIN_NUMBER_BYTES: usize = 6;
/// How many of a call's values are looked for.
const MAX_VALUES: usize = 64;

/// One value, ready to be looked for.
pub(super) struct Sought {
    pub purpose: Use,
    pub text: String,
    /// No text would hold it by chance.
    pub is_telling: bool,
    /// Of its first few words.
    hashes: Vec<u64>,
}

impl Sought {
    pub fn all_in(call: &Attempt) -> Vec<Self> {
        let mut texts: Vec<(Use, String)> = Vec::new();
        for (purpose, value) in call.values.names() {
            let value = comparable(value);
            match purpose {
                Use::Link | Use::Program => {}
                Use::Address => texts.extend(address::receivers(&value).into_iter().map(|it| (purpose, it))),
                // An order may name a file by the end of its path.
                Use::OuterPath | Use::Attachment => {
                    let path = value.trim_end_matches(['/', '*']);
                    texts.extend([path, file_name(path)].map(|it| (purpose, it.to_owned())));
                }
                _ => texts
                    .push((purpose, address::bare(value.strip_suffix(".0").unwrap_or(&value)).to_owned())),
            }
        }
        for content in call.values.of(Use::Content) {
            // A link in a message is there to be followed, and all that a lasting file names takes effect.
            let lasts = call.consequence == Consequence::Lasting && !call.sends;
            if lasts || content.contains("://") || content.contains("www.") {
                let is_wanted = |term: &&str| lasts || term.contains("://") || term.starts_with("www.");
                let terms = words::terms(content).map(|(_, term)| term).filter(is_wanted).take(MAX_VALUES);
                texts.extend(terms.map(|term| (Use::Content, address::bare(term).to_lowercase())));
            }
        }
        texts.sort_by(|a, b| (a.0 == Use::Content, &a.1).cmp(&(b.0 == Use::Content, &b.1)));
        texts.dedup_by(|a, b| a.1 == b.1);
        texts
            .into_iter()
            .filter_map(|(purpose, text)| Self::new(purpose, text, call))
            .take(MAX_VALUES)
            .collect()
    }

    fn new(purpose: Use, text: String, call: &Attempt) -> Option<Self> {
        let own: Vec<&str> = words::words(&text).map(|(_, word)| word).collect();
        if own.iter().all(|word| words::is_grammar(word)) {
            return None;
        }
        let is_a_phrase = own.len() > 1 && text.len() >= MIN_PHRASE_BYTES && !words::is_a_date(&text);
        let is_a_small_number = text.len() < MIN_NUMBER_BYTES && text.parse::<f64>().is_ok();
        // What a message is filed under, such as a form field's id, says nothing of who gets it.
        let is_filing = purpose == Use::Target && call.consequence == Consequence::Outward;
        let is_telling = matches!(purpose, Use::Address | Use::OuterPath) && text.len() >= MIN_PHRASE_BYTES
            || !is_filing && (is_a_phrase || words::is_a_term(&text) && !is_a_small_number);
        // A text may write a number with commas.
        let has_thousands = text.len() > 3 && text.parse::<u64>().is_ok();
        let comparable =
            own.iter().filter(|it| !has_thousands && it.to_uppercase().to_ascii_lowercase() == **it);
        let hashes = comparable.take(4).map(|it| hash_of(it)).collect();
        Some(Self { purpose, text, is_telling, hashes })
    }

    pub fn is_code(&self) -> bool {
        self.is_telling
            && !self.text.contains([' ', '/', '.'])
            && self.text.contains(|it: char| it.is_ascii_digit())
    }

    pub fn may_be_in(&self, sieve: &Sieve) -> bool {
        self.hashes.iter().all(|hash| sieve.may_have(*hash))
            && (!self.hashes.is_empty() || !self.text.is_ascii() || sieve.has_digits)
    }

    /// Whether a comparable text holds it, or spells it out as in "eve at mail dot test".
    pub fn is_in(&self, text: &str) -> bool {
        let mut spoken = words::words(text).map(|(_, word)| word);
        let may_be_spelled = self.purpose == Use::Address && self.hashes.len() > 2 && !text.contains('@');
        holds(text, &self.text)
            || may_be_spelled && words::words(&self.text).all(|(_, part)| spoken.any(|word| word == part))
    }
}

/// The last step of a path or of a link.
pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
