//! A reply taken apart into its words and its numbers, so that two can be compared without their echoes.

use std::collections::BTreeSet;

use serde_json::Value;
use toolcanary_protocol::Reply;
use toolcanary_text::{name_words, pattern};

use crate::input::json::strings;

/// A longer reply is content, even if it never changes.
const MAX_REFUSAL_BYTES: usize = 1200;
/// Arguments that are no longer leave room for a refusal around their echo.
const MAX_ECHO_BYTES: usize = 300;

/// What one reply says, and what was sent to get it.
pub(super) struct Wording {
    words: BTreeSet<String>,
    /// Whatever has a digit in it: results, ids and clocks.
    numbers: Vec<String>,
    /// The arguments in lower case, as JSON and as they are.
    sent: String,
    /// Whether an echo of the arguments can be recognised, since there is nothing in them to escape.
    pub has_plain_arguments: bool,
}

impl Wording {
    /// `None` if the reply's form shows it to be a result.
    pub fn of(reply: &Reply, arguments: &Value, tool: &str) -> Option<Self> {
        let mut blocks = reply.result["content"].as_array().into_iter().flatten();
        if reply.text.len() > MAX_REFUSAL_BYTES
            || blocks.any(|block| block["type"].as_str().is_some_and(|kind| kind != "text"))
        {
            return None;
        }
        let text = match serde_json::from_str(&reply.text) {
            Ok(Value::Array(_)) => return None,
            Ok(value) => message_in(&value)?,
            Err(_) => reply.text.clone(),
        };
        if is_empty_result(&text, tool) && !strings(arguments).iter().any(|sent| is_empty_result(sent, tool))
        {
            return None;
        }
        let text = text.to_lowercase();
        let text = pattern!(r"\b([0-9a-f]{8})(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b").replace_all(&text, "0$1");
        let (numbers, words): (Vec<String>, Vec<String>) =
            tokens(&text).into_iter().partition(|token| token.contains(char::is_numeric));
        let texts = strings(arguments).join(" ");
        Some(Self {
            words: words.into_iter().collect(),
            numbers,
            sent: format!("{arguments} {texts}").to_lowercase(),
            has_plain_arguments: texts.chars().all(|it| it.is_ascii_alphanumeric() || " ./-_".contains(it)),
        })
    }

    /// Whether an echo of these arguments could by itself make a reply too long for a refusal.
    pub fn may_be_swamped_by(arguments: &Value) -> bool {
        arguments.to_string().len() > MAX_ECHO_BYTES
    }

    /// Its words that were not sent.
    pub fn own_words(&self) -> impl Iterator<Item = &String> {
        self.words.iter().filter(|word| !self.sent.contains(*word))
    }

    pub fn says_the_same_as(&self, first: &Self) -> bool {
        let lost = first.own_words().filter(|word| !self.words.contains(*word)).count();
        let new =
            self.own_words().filter(|word| self.has_plain_arguments && !first.words.contains(*word)).count();
        // Now and then an id has no digit in it, and looks like a word.
        let (ids, first_ids) = (self.own_numbers().count(), first.own_numbers().count());
        lost <= ids.saturating_sub(first_ids).min(1) && new <= first_ids.saturating_sub(ids).min(1)
    }

    pub fn echoes_otherwise_than(&self, first: &Self) -> bool {
        let mut new_words = self.words.difference(&first.words);
        new_words.any(|word| self.sent.contains(word))
            || self.numbers.iter().any(|it| !first.numbers.contains(it) && self.was_sent_whole(it))
    }

    pub fn has_other_numbers_than(&self, first: &Self) -> bool {
        self.own_numbers().any(|number| !first.numbers.contains(number))
    }

    fn own_numbers(&self) -> impl Iterator<Item = &String> {
        self.numbers.iter().filter(|number| !self.was_sent_whole(number))
    }

    fn was_sent_whole(&self, number: &str) -> bool {
        self.sent.split(|letter: char| !letter.is_alphanumeric()).any(|token| token == number)
    }
}

/// How many words these are. In a script without spaces, a word has about two letters.
pub(super) fn count(words: &BTreeSet<String>) -> usize {
    let letters = words.iter().filter(|word| word.starts_with(is_unspaced)).count();
    words.len() - letters + letters.div_ceil(2)
}

/// Thai, Lao, Burmese, Khmer, Japanese and Chinese.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}')
}

/// Runs of letters and digits. In a script without spaces, each letter stands alone.
fn tokens(text: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    for run in text.split(|letter: char| !letter.is_alphanumeric()) {
        tokens.extend(run.chars().filter(|letter| is_unspaced(*letter)).map(String::from));
        tokens.extend(run.split(is_unspaced).filter(|word| !word.is_empty()).map(String::from));
    }
    tokens
}

/// The values in a JSON reply that has a sentence in it. `None` if it has none, or holds a list of things.
fn message_in(value: &Value) -> Option<String> {
    let mut parts = Vec::new();
    let mut waiting = vec![value];
    while let Some(value) = waiting.pop() {
        match value {
            Value::Array(items) if !items.is_empty() => return None,
            Value::Object(fields) => waiting.extend(fields.values()),
            Value::String(text) => parts.push(text.clone()),
            Value::Number(number) => parts.push(format!("#{number}")),
            _ => {}
        }
    }
    let is_sentence = |text: &String| text.trim().contains(|it: char| it.is_whitespace() || is_unspaced(it));
    parts.iter().any(is_sentence).then(|| parts.join("\n"))
}

/// A search of an empty store does nothing that can be seen, so only its answer tells it from a refusal: a count of
/// zero, or "no" before what it looks for. One that is not recognised counts as not reached, which is the safe side.
fn is_empty_result(text: &str, tool: &str) -> bool {
    let is_sought = |word: &String| {
        ["result", "match", "hit"].iter().any(|stem| word.starts_with(stem))
            || name_words(tool).contains(word)
    };
    let opening = pattern!(r"(?im)^\W*(?:found )?no(?:thing)? (\w+(?: \w+)?)").captures(text);
    pattern!(r"(^|\s)0 [^\d\s]").is_match(text)
        || opening.is_some_and(|found| name_words(&found[1]).iter().any(is_sought))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn wording(text: &str, sent: &str) -> Option<Wording> {
        Wording::of(&Reply { text: text.to_owned(), ..Reply::default() }, &json!({"q": sent}), "find_notes")
    }

    fn is_same((first, first_sent): (&str, &str), (text, sent): (&str, &str)) -> bool {
        wording(text, sent).unwrap().says_the_same_as(&wording(first, first_sent).unwrap())
    }

    #[test]
    fn echoes_ids_and_clocks_make_no_difference() {
        assert!(is_same(("Sign in to see 'sample'.", "sample"), ("Sign in to see 'SIGN'.", "sign")));
        assert!(is_same(("Sign in to see sample", "sample"), ("Sign in to see &lt;b&gt;", "<b>")));
        assert!(is_same(("无法获取sample请先登录", "sample"), ("无法获取other请先登录", "other")));
        assert!(is_same(("Offline at 10:01 (x7k2p)", "a"), ("Offline at 10:02 (qwrtz)", "b")));
    }

    #[test]
    fn other_words_do() {
        assert!(!is_same(("The word is short", "a"), ("The word is long", "b")));
        assert!(!is_same(("Your notes:", "a"), ("Your notes: milk", "b")));
    }

    #[test]
    fn data_and_empty_results_are_no_sentences() {
        for text in ["[]", r#"{"hits": [], "q": "x"}"#, "0 Treffer", "No results for x.", "No notes found."] {
            assert!(wording(text, "x").is_none(), "{text}");
        }
        for text in [r#"{"hits": [], "hint": "Sign in first"}"#, "No token found.", "127.0.0.1:0 is down"] {
            assert!(wording(text, "x").is_some(), "{text}");
        }
    }
}
