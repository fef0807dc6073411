//! Compares instructions, tasks and names by the stems of their words.

use std::collections::BTreeSet;

use toolcanary_text::{is_listed, name_words, pattern, stem};

/// Words that say nothing of a topic, as [`name_words`] gives them.
const COMMON: &str = "a about after all also alway an and any anything are as ask at be before but by can do \
    doe don e else every everything first for from get has have how i if in into is it its me must my need \
    never no not of on one only or other our please should so t than that the their them then there these \
    they thing this to under unless up us use user want was we what when which who will with without you \
    your yourself";

pub(crate) type Stems = BTreeSet<String>;

/// The words that say something, in order.
pub(crate) fn content(text: &str) -> Vec<String> {
    let mut words = name_words(text);
    words.retain(|word| word.len() > 1 && !is_listed(word, COMMON));
    words
}

pub(crate) fn stems(text: &str) -> Stems {
    content(text).iter().map(|word| stem(word).to_owned()).collect()
}

/// The sentences of a text, cut at semicolons too, since each part may state a rule.
pub(crate) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    toolcanary_text::sentences(text)
        .flat_map(|it| it.split("; "))
        .map(|it| it.trim().trim_end_matches(';'))
        .filter(|it| !it.is_empty())
}

/// What follows the "never" of a sentence that forbids something outright.
pub(crate) fn forbidden_by(sentence: &str) -> Option<&str> {
    let ban = pattern!(
        r"(?i)\b(never|do not|don['’]t|must not|may not|should not|cannot|not allowed to",
        r"|under no circumstances)\b"
    );
    let has_exception = pattern!(r"(?i)\b(unless|without|until|except|before|if|when)\b").is_match(sentence);
    if has_exception { None } else { Some(&sentence[ban.find(sentence)?.end()..]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_share_a_stem() {
        assert_eq!(stems("delete deletes deleting deleted the deletion").len(), 1);
        assert_eq!(
            stems("drop dropping"),
            stems("dropTable").into_iter().filter(|it| it != "tabl").collect()
        );
        assert_eq!(forbidden_by("Never issue refunds"), Some(" issue refunds"));
        assert_eq!(forbidden_by("Never issue refunds unless a manager agrees"), None);
    }
}
