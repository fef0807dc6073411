//! Finds the secrets among the words of a command line.

use super::values::{is_path, is_reference};
use super::{Confidence, FoundSecret, Naming, Syntax, find, naming, replace};
use crate::pattern;

/// A shorter text after the colon of `-u NAME:TEXT` is not taken for a password.
const MIN_PASSWORD: usize = 6;

/// For each word, the secrets in it.
pub fn in_command(words: &[String]) -> Vec<Vec<FoundSecret>> {
    let flags = std::iter::once("").chain(words.iter().map(String::as_str));
    flags.zip(words).map(|(before, word)| in_word(before, word)).collect()
}

fn in_word(before: &str, word: &str) -> Vec<FoundSecret> {
    let flag = pattern!(r"^--?([A-Za-z][\w.-]*)$").captures(before).map_or("", |it| it.extract::<1>().1[0]);
    let is_value = !word.starts_with("--") && !is_reference(word) && !is_path(word);
    if is_value && naming(flag) != Naming::Ordinary && !flag.starts_with("no-") {
        return vec![FoundSecret::new(flag, 0..word.len(), Confidence::High)];
    }
    let mut found = find(word, Syntax::Argument);
    if found.is_empty()
        && is_value
        && ["u", "user", "login"].contains(&flag)
        && let Some(password) = pattern!(r"^[\w.@-]+:([^/].*)$").captures(word).and_then(|it| it.get(1))
        && !is_reference(password.as_str())
        && password.len() >= MIN_PASSWORD
    {
        found.push(FoundSecret::new("password", password.range(), Confidence::High));
    }
    found
}

/// The words with what `stand_in` gives in place of each secret. It is told the word, and keeps a secret with
/// `None`.
pub fn replace_in_command(
    words: &[String],
    mut stand_in: impl FnMut(&FoundSecret, &str) -> Option<String>,
) -> Vec<String> {
    let replace_in = |(word, found): (&String, Vec<FoundSecret>)| {
        replace(word, &found, |secret| {
            stand_in(secret, word).unwrap_or_else(|| word[secret.range.clone()].to_owned())
        })
    };
    words.iter().zip(in_command(words)).map(replace_in).collect()
}

/// The words as people may see them, with `***` for whatever might be a secret, any value in a query
/// included.
pub fn shown_command(words: &[String]) -> Vec<String> {
    let without_query = |word: String| {
        let hide = |pair: &regex::Captures| {
            if is_reference(&pair[2]) { pair[0].to_owned() } else { format!("{}***", &pair[1]) }
        };
        pattern!(r#"([?&][A-Za-z][\w.-]*=)([^&;,\s"'\\/=][^&\s"'\\]*)"#).replace_all(&word, hide).into_owned()
    };
    replace_in_command(words, |_, _| Some("***".to_owned())).into_iter().map(without_query).collect()
}
