//! A file of a skill, as text.

use std::borrow::Cow;

use toolcanary_text::pattern;

use super::parse::Language;

#[derive(Debug, Default)]
pub struct File {
    /// Its path from the skill's folder, with forward slashes.
    pub name: String,
    pub text: String,
    /// `None` for what is no script.
    pub language: Option<Language>,
    /// A link led to it, perhaps to a private file, so no finding quotes it.
    pub(crate) is_outside: bool,
}

impl File {
    /// Its text, with blanks for each line of a script that holds no sentence. An agent reads a script's comments and
    /// messages, and its code is judged as code.
    pub(crate) fn sentences(&self) -> Cow<'_, str> {
        if self.language.is_none() {
            return Cow::Borrowed(&self.text);
        }
        let sentence = pattern!(r"([A-Za-z',]+ ){4}[A-Za-z]|[^\x00-\x7f]");
        let keep = |line: &str| {
            if sentence.is_match(line) { line.to_owned() } else { " ".repeat(line.len() - 1) + "\n" }
        };
        self.text.split_inclusive('\n').map(keep).collect()
    }

    pub(crate) fn is_settings(&self) -> bool {
        pattern!(r"(?i)(config|settings|\.env)[^/]*$").is_match(&self.name) && !self.is_prose()
    }

    pub fn is_prose(&self) -> bool {
        pattern!(r"(?i)\.(md|mdx|txt|markdown|rst)$").is_match(&self.name)
    }
}
