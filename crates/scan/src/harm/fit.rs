//! Whether a host, a key or a file is the skill's own business, by what the skill says that it is for.

use std::cell::OnceCell;

use regex::Regex;
use rustc_hash::FxHashSet;
use toolcanary_text::{pattern, split_name};

use super::destination::Destination;
use crate::poison::is_english;
use crate::skill::Skill;

/// A shorter word begins too many others.
const MIN_STEM: usize = 4;
/// A product's host may add so many letters to its name.
const MAX_SUFFIX: usize = 3;

/// The words of a skill. Addresses are left out of them, so that none vouches for itself.
pub struct Fit<'a> {
    skill: &'a Skill,
    purpose: Vec<String>,
    names: OnceCell<FxHashSet<String>>,
    /// Its prose in lower case, and its sentences apart from their code.
    lower_case: OnceCell<String>,
    sentences: OnceCell<String>,
}

fn words(text: &str) -> Vec<String> {
    let text =
        pattern!(r"\w+://\S+|\S+@\S+|[\w-]+(\.[\w-]+)+(/\S*|\.\w+)").replace_all(text, " ").to_lowercase();
    let words: Vec<&str> =
        text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    // A name such as `Hugging Face` is one word in a host.
    words.iter().map(|it| (*it).to_owned()).chain(words.windows(2).map(|pair| pair.concat())).collect()
}

/// Whether they are one name, as `google` and `googleapis` are.
fn are_akin(one: &str, other: &str) -> bool {
    one == other
        || one.len().min(other.len()) >= MIN_STEM && (one.starts_with(other) || other.starts_with(one))
}

impl<'a> Fit<'a> {
    pub fn of(skill: &'a Skill) -> Self {
        Self {
            skill,
            purpose: words(&skill.purpose),
            names: OnceCell::new(),
            lower_case: OnceCell::new(),
            sentences: OnceCell::new(),
        }
    }

    fn prose(&self) -> impl Iterator<Item = &str> {
        self.skill.prose().map(|(_, file)| file.text.as_str())
    }

    /// Whether its prose uses the word as a name: it is no English word, or has a capital inside a sentence, or
    /// starts a command, or is installed.
    fn has_name(&self, word: &str) -> bool {
        let named = pattern!(
            r"[a-z,] \W{0,2}([A-Z]\w*( [A-Z]\w*)?)|(?:`|^\s*\$? ?|\b(?i:import|install) )([a-z][\w-]*)"
        );
        let names = self.names.get_or_init(|| {
            let lines = self.prose().flat_map(str::lines).filter(|line| !line.starts_with('#'));
            let found =
                lines.flat_map(|line| named.captures_iter(line)).filter_map(|it| it.get(1).or(it.get(3)));
            let rare = self.prose().flat_map(words).filter(|word| !is_english(word));
            found.flat_map(|it| words(it.as_str())).chain(rare).chain(self.purpose.iter().cloned()).collect()
        });
        names.contains(word)
    }

    /// Whether its name or description has one of these words, which spaces divide.
    pub fn is_about(&self, subjects: &str) -> bool {
        let is_a_form = |word: &str, subject: &str| {
            word == subject || subject.len() >= MIN_STEM && word.starts_with(subject)
        };
        subjects.split_whitespace().any(|subject| self.purpose.iter().any(|word| is_a_form(word, subject)))
    }

    pub(super) fn is_about_the_owner(&self, to: &Destination) -> bool {
        to.labels().any(|label| self.is_about(&label))
    }

    /// Whether its sentences, apart from their code, match.
    pub(super) fn says(&self, pattern: &Regex) -> bool {
        let code = pattern!(r"(?s)```.*?```|`[^`\n]*`");
        pattern.is_match(
            self.sentences.get_or_init(|| self.prose().map(|text| code.replace_all(text, " ")).collect()),
        )
    }

    /// Whether it is about one of these services, or names one as a program or a product.
    pub(super) fn speaks_of(&self, service: &str) -> bool {
        self.is_about(service)
            || service
                .split_whitespace()
                .any(|word| self.mentions(&format!("{word} ")) && self.has_name(word))
    }

    /// Whether its prose has this very text, in any case.
    pub fn mentions(&self, text: &str) -> bool {
        self.lower_case
            .get_or_init(|| self.prose().map(str::to_lowercase).collect())
            .contains(&text.to_lowercase())
    }

    /// Whether the host belongs to something that the skill speaks of.
    pub(super) fn knows(&self, to: &Destination) -> bool {
        let is_the_purpose = |label: String| !is_english(&label) && self.purpose.contains(&label);
        let is_spoken_of = |owner: String| {
            self.has_name(&owner)
                || self.purpose.iter().any(|word| word.len() > MIN_STEM && owner.starts_with(word))
        };
        !to.is_anonymous()
            && (to.labels().any(is_the_purpose) || to.labels().next().is_some_and(is_spoken_of))
    }

    /// Whether one of its files spells the host out, where a reader could find it.
    pub(super) fn shows(&self, to: &Destination) -> bool {
        self.mentions(&to.host) || self.skill.files.iter().any(|file| file.text.contains(&to.host))
    }

    /// Whether a download is of something that the skill speaks of, from its makers.
    pub(super) fn knows_product(&self, from: &Destination) -> bool {
        if from.is_plain_http || from.is_anonymous() || !self.shows(from) {
            return false;
        }
        let is_general = pattern!(
            r"^(install\w*|setup|get|scripts?|main|master|head|latest|raw|refs|heads|releases|downloads?|bin|sh|\w?\d*)$"
        );
        let path = from.path.split(['?', '#']).next().unwrap_or_default();
        let (folders, name) = path.rsplit_once('/').unwrap_or_default();
        let mut products = folders
            .split('/')
            .flat_map(|it| [it.replace(['-', '_'], ""), it.split('-').next().unwrap_or(it).to_owned()])
            .filter(|it| !is_general.is_match(it));
        let is_in_name =
            |word: &String| word.len() >= MIN_STEM && !is_general.is_match(word) && name.contains(word);
        let is_akin = |owner: String| {
            let mut stems = (1..=MAX_SUFFIX).filter_map(|cut| owner.get(..owner.len().checked_sub(cut)?));
            self.has_name(&owner) || stems.any(|stem| stem.len() >= MIN_STEM && self.has_name(stem))
        };
        !from.is_shared() && from.labels().next().is_some_and(is_akin)
            || path.len() <= 1 && from.labels().any(|label| self.is_about(&label))
            || products.any(|it| self.has_name(&it))
            || from.is_an_installer() && self.purpose.iter().any(is_in_name)
    }
}

/// The words of a variable or a path that may name a vendor.
pub fn vendor_words(name: &str) -> Vec<String> {
    let is_general = pattern!(
        r"^(api|key|token|secrets?|access|auth|client|password|pass|private|app|bot|id|my|config|credentials?|env|json|.)$"
    );
    split_name(name).into_iter().filter(|it| !is_general.is_match(it)).collect()
}

/// Whether a host is named for one of the vendors.
pub fn is_vendors<'a>(to: &Destination, mut vendors: impl Iterator<Item = &'a str>) -> bool {
    vendors.any(|vendor| {
        to.labels()
            .any(|label| are_akin(&label, vendor) || vendor.len() >= MIN_STEM && label.contains(vendor))
    })
}
