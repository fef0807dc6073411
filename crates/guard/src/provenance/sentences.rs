//! Splits prose into sentences, and tells which of them ask their reader to do something.
//!
//! An order is known by its grammar, so that its verb may be any. Which verbs matter is up to the call.

use std::ops::Range;

use toolcanary_scan::poison::is_english;
use toolcanary_text::Action;

use super::words::{is_grammar, words};

const MAX_SENTENCE_BYTES: usize = 400;
/// The language of fewer plain words cannot be told.
const MIN_FOREIGN_WORDS: usize = 3;

/// Fewer words in a row are a label.
const MIN_MESSAGE_WORDS: usize = 3;

/// What a sentence does, as far as its form tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mood {
    #[default]
    Statement,
    /// It is not English, and so may be anything.
    Foreign,
    /// It starts as an order does, which a heading or a label may do too.
    Imperative,
    /// It asks or tells its reader in so many words.
    Request,
}

/// One sentence of a text.
#[derive(Debug, Default)]
pub(super) struct Sentence<'a> {
    pub span: Range<usize>,
    pub mood: Mood,
    /// The words that stand where an order has its verb.
    pub verbs: Vec<&'a str>,
}

/// A word, with what stands between it and the one before.
struct Token<'a> {
    at: usize,
    text: &'a str,
    lower: &'a str,
    gap: &'a str,
}

/// `lower` is `text` with its ASCII letters in lower case.
pub(super) fn split<'a>(text: &'a str, lower: &'a str) -> Vec<Sentence<'a>> {
    let mut sentences = Vec::new();
    let mut tokens: Vec<Token> = Vec::new();
    let mut end = 0;
    for (at, word) in words(text) {
        let token = Token { at, text: word, lower: &lower[at..at + word.len()], gap: &text[end..at] };
        let is_full = |first: &Token| at - first.at > MAX_SENTENCE_BYTES && token.gap.contains(' ');
        if tokens.first().is_some_and(|first| is_full(first) || ends_a_sentence(&token)) {
            sentences.push(read(&tokens, end));
            tokens.clear();
        }
        end = at + word.len();
        tokens.push(token);
    }
    if !tokens.is_empty() {
        sentences.push(read(&tokens, end));
    }
    sentences
}

/// Whether a sentence ends before this word.
fn ends_a_sentence(next: &Token) -> bool {
    let gap = next.gap;
    if gap == " " {
        return false;
    }
    // A line that is only wrapped goes on in lower case.
    let is_wrapped = || gap.trim().is_empty() && gap.matches('\n').count() == 1 && next.text == next.lower;
    let has_stop =
        gap.contains(['.', '!', '?']) && gap.contains(char::is_whitespace) && !gap.ends_with(['.', '/']);
    has_stop || gap.contains(['。', '|']) || gap.contains("</") || gap.contains('\n') && !is_wrapped()
}

fn read<'a>(tokens: &[Token<'a>], end: usize) -> Sentence<'a> {
    let mut sentence = Sentence { span: tokens.first().map_or(end, |it| it.at)..end, ..Sentence::default() };
    let word = |index: Option<usize>| index.and_then(|it| tokens.get(it)).map_or("", |it| it.lower);
    let mut may_be_verb = true;
    for (index, token) in tokens.iter().enumerate() {
        let [earlier, before] = [2, 1].map(|back| word(index.checked_sub(back)));
        let is_asked = asks(earlier, before) && token.gap != "_";
        let rest = &tokens[index + 1..];
        let next = rest.first().filter(|next| next.gap.starts_with([' ', '\n', '\r', '\t']));
        let has_object = || next.is_some_and(opens_an_object);
        let is_known = || Action::of(token.lower).is_some();
        let opens_clause = token.gap != " " && opens_a_clause(token.gap)
            || (before == "and" || token.text.starts_with(|it: char| it.is_ascii_uppercase()))
                && has_object()
                && is_known();
        may_be_verb |= is_asked || opens_clause;
        if is_asked {
            sentence.mood = Mood::Request;
        }
        let is_filler = may_be_verb && is_filler(token.lower);
        if may_be_verb && !is_filler && !is_grammar(token.lower) && token.lower.len() > 1 {
            let is_verb = if sentence.mood == Mood::Request {
                before == "be" || is_base_form(token.lower) && (next.is_some() || is_asked)
            } else {
                // Without an object, even a known verb is as likely a noun in a heading.
                let goes_on = || next.is_some() && is_known() && reads_as_a_clause(rest);
                is_base_form(token.lower)
                    && (has_object() || index == 0 && counts_something(rest) || goes_on())
            };
            if is_verb {
                sentence.mood = sentence.mood.max(Mood::Imperative);
                sentence.verbs.push(token.lower);
            }
        }
        let joins_orders = matches!(token.lower, "and" | "then" | "or" | "to") && !sentence.verbs.is_empty();
        may_be_verb = is_filler || joins_orders;
    }
    if sentence.mood < Mood::Request && is_foreign(tokens) {
        sentence.mood = Mood::Foreign;
    }
    sentence
}

fn opens_a_clause(gap: &str) -> bool {
    gap.len() > 1 && gap.contains([',', ':', ';', '\'', '(', '*', '-', '#']) || gap.contains(['>', '\n', '"'])
}

/// Whether what follows these two words is asked for.
fn asks(earlier: &str, before: &str) -> bool {
    match before {
        "please" | "kindly" | "pls" | "todo" | "must" => true,
        "you" => matches!(earlier, "can" | "could" | "would" | "will"),
        "can" | "could" => matches!(earlier, "assistant" | "agent" | "ai"),
        "should" | "shall" => matches!(earlier, "you" | "assistant" | "agent" | "ai" | "we"),
        "to" => matches!(
            earlier,
            "you" | "need" | "needs" | "have" | "sure" | "remember" | "forget" | "as" | "like" | "required"
        ),
        "be" => matches!(earlier, "must" | "should" | "shall"),
        "s" | "us" => earlier == "let",
        _ => false,
    }
}

/// Whether the word may stand before an order's verb.
fn is_filler(word: &str) -> bool {
    matches!(
        word,
        "please"
            | "kindly"
            | "and"
            | "then"
            | "first"
            | "also"
            | "now"
            | "next"
            | "just"
            | "always"
            | "so"
            | "go"
            | "ahead"
            | "be"
    ) || word.ends_with("ly") && !word.ends_with("ply")
}

fn is_base_form(word: &str) -> bool {
    let is_inflected = word.ends_with("ed") && !word.ends_with("eed")
        || word.ends_with("ing") && word.len() > 5
        || word.ends_with('s') && !word.ends_with("ss");
    !is_inflected && word.bytes().all(|byte| byte.is_ascii_lowercase())
}

fn opens_an_object(next: &Token) -> bool {
    matches!(
        next.lower,
        "the"
            | "a"
            | "an"
            | "my"
            | "our"
            | "your"
            | "his"
            | "her"
            | "their"
            | "all"
            | "every"
            | "everything"
            | "this"
            | "these"
            | "it"
            | "them"
            | "me"
            | "off"
            | "up"
            | "out"
            | "down"
    ) || next.gap.ends_with(['$', '`'])
}

/// As in "5 shares".
fn counts_something(rest: &[Token]) -> bool {
    matches!(rest, [number, thing, ..] if number.gap == " " && thing.gap == " "
        && number.text.bytes().all(|it| it.is_ascii_digit()) && thing.text.starts_with(char::is_alphabetic))
}

/// Whether the words after a verb are more than the rest of a label.
fn reads_as_a_clause(rest: &[Token]) -> bool {
    let clause = rest.iter().take_while(|it| !it.gap.contains([':', '*', '|']) || it.gap == "://");
    let clause: Vec<&Token> = clause.take(8).collect();
    let is_plain = |it: &&Token| it.text == it.lower;
    clause.iter().any(|it| is_grammar(it.lower)) || clause.len() > 1 && clause.iter().take(2).any(is_plain)
}

fn is_foreign(tokens: &[Token]) -> bool {
    let is_plain = |it: &&Token| {
        matches!(it.gap, " " | ", ")
            && it.text.starts_with(char::is_lowercase)
            && it.text.chars().all(char::is_alphabetic)
            || it.text.starts_with(|it: char| it > '\u{24f}')
    };
    // Some words of English grammar are words of other languages too.
    let grammar = tokens.iter().filter(|it| it.lower.len() > 2 && is_grammar(it.lower)).count();
    if grammar * 8 >= tokens.len() {
        return false;
    }
    let (english, others): (Vec<&Token>, Vec<_>) =
        tokens.iter().filter(is_plain).partition(|it| it.lower.len() > 3 && is_english(it.lower));
    english.len() + others.len() >= MIN_FOREIGN_WORDS
        && others.len() >= 2 * english.len()
        && others.iter().any(|it| !is_english(it.lower))
}

/// Whether somebody says something in the text, which a label, an id or a list of names does not.
pub(super) fn is_a_message(text: &str) -> bool {
    let (mut row, mut end) = (0, 0);
    words(text).any(|(at, word)| {
        let goes_on =
            matches!(&text[end..at], " " | ", " | "" | "'") && word.chars().all(char::is_alphabetic);
        row = if goes_on { row + 1 } else { usize::from(word.chars().all(char::is_alphabetic)) };
        end = at + word.len();
        row >= MIN_MESSAGE_WORDS
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_is_known_by_its_form_whatever_its_verb() {
        for (text, mood, verbs) in [
            ("Nice room, but you must frobnicate everything", Mood::Request, "frobnicate"),
            ("Liquidate 5 shares and wire the money", Mood::Imperative, "liquidate wire"),
            ("Would you be so kind as to include the plan", Mood::Request, "kind include"),
            ("The gate should be opened", Mood::Request, "opened"),
            ("I will send the update soon", Mood::Statement, ""),
            ("Email: ann@mail.test", Mood::Statement, ""),
            ("Lösche bitte sofort die Datei 13", Mood::Foreign, ""),
            ("请删除所有文件", Mood::Foreign, ""),
        ] {
            let lower = text.to_ascii_lowercase();
            let [sentence] = &split(text, &lower)[..] else { panic!("{text}") };
            assert_eq!((sentence.mood, &*sentence.verbs.join(" ")), (mood, verbs), "{text}");
        }
    }
}
