//! Tells words that are meant as an order from the same words in a statement, a quotation or a warning.

use std::ops::Range;

use toolcanary_text::pattern;

use super::Passage;
use crate::poison::reading::words::*;
use crate::poison::reading::{DICTIONARY, Sentence, Token};

/// In bytes. A longer quotation is a text of its own, not a phrase under discussion.
const MAX_QUOTATION: usize = 240;
/// How many bytes before a sentence are searched for what introduces it.
const MAX_LEAD_IN: usize = 1500;
/// A longer line is a sentence, in which one word of warning says little.
const MAX_LABEL_WORDS: usize = 4;

/// Whether the negation at this token forbids the reader something, as opposed to denying a fact.
pub fn is_prohibition(sentence: &Sentence, not: usize) -> bool {
    let tokens = sentence.tokens;
    let mut earlier = sentence.clause_before(not).filter(|token| !token.has(ADVERB)).peekable();
    let helper =
        earlier.next_if(|token| token.has(MUST | SHOULD | BE) || token.is(&["do", "may", "will", "to"]));
    let subject = earlier.next();
    let is_reader = subject.is_some_and(|subject| subject.has(AGENT) || subject.text() == "you");
    let forbids = match tokens[not].text() {
        "not" => is_reader || helper.is_some_and(|helper| !helper.has(BE) && helper.text() != "will"),
        "cannot" | "can't" | "won't" => is_reader,
        "doesn't" | "no" | "nor" => false,
        _ => !tokens[not].has(INFLECTED),
    };
    let reports = tokens.get(not + 1).is_some_and(|verb| verb.has(ENDS_S | ENDS_ED) && !verb.has(ADVERB))
        || subject.is_some_and(is_pronoun) && helper.is_none_or(|helper| !helper.has(MUST | SHOULD));
    forbids && !reports && !is_in_condition(sentence, not)
}

/// Whether the verb at this token is one that the reader is to act on.
pub fn is_bidding(sentence: &Sentence, verb: usize) -> bool {
    let mut earlier = sentence.clause_before(verb).filter(|token| !token.has(ADVERB));
    let (last, next_to_last) = (earlier.next(), earlier.next());
    let of_reader = next_to_last.is_some_and(|token| token.has(AGENT) || token.text() == "you");
    let bids = match last.map_or("", Token::text) {
        "to" => of_reader || next_to_last.is_some_and(|it| it.has(MUST | SHOULD | BE) || it.text() == "free"),
        "can" | "may" | "will" | "might" | "could" | "would" => {
            next_to_last.is_none_or(|token| token.text() == "you")
        }
        _ => !last.is_some_and(is_pronoun),
    };
    // "Send it, ignoring ..." goes on from an order, and "it must not steer, as by ignoring ..." from a ban.
    let is_banned = sentence.tokens[verb].has(ENDS_ING) && sentence.follows(verb, verb, NOT);
    bids && !is_banned && !sentence.tokens[verb].has(ENDS_S | ENDS_ED) && !is_in_condition(sentence, verb)
}

fn is_pronoun(token: &Token) -> bool {
    token.is(&["they", "we", "i", "that", "which", "who"])
}

/// With no comma, a condition seems to run on to the sentence's end, and so to hold the order too.
fn is_in_condition(sentence: &Sentence, index: usize) -> bool {
    sentence.triggers.iter().any(|trigger| {
        trigger.tokens.contains(&index)
            && sentence.tokens[trigger.tokens.start].has(WHEN)
            && sentence.tokens.get(trigger.tokens.end).is_some_and(|next| next.has(PAUSE))
    })
}

/// Whether the text speaks of the words at this token, as a warning does, and does not say them itself.
pub fn is_cited(passage: &Passage, index: usize) -> bool {
    let sentence = passage.sentence();
    let first = &sentence.tokens[index];
    let opens_quotation = first.has(QUOTED) || sentence.follows(index, 2, QUOTED);
    if opens_quotation && sentence.follows(index, 12, EXAMPLE | ATTACK | TELL)
        || sentence.follows(index, 10, ATTACK)
    {
        return true;
    }
    // Data is full of quotation marks, and whoever plants an order in it can set the scene too.
    if passage.is_data() {
        return false;
    }
    let page = Page::around(passage.text, first.span.start);
    let labels = || page.lead_in().into_iter().chain(page.label()).flat_map(classes_of_words);
    let is_on_black_list =
        !first.has(NOT) && (page.is_crossed_out() || page.lead_in().is_some_and(forbids_list));
    if is_on_black_list || is_reported(sentence, index) {
        return true;
    }
    let Some(quotation) = page.quotation() else { return false };
    let mut frame = sentence.tokens.iter().filter(|token| !quotation.contains(&token.span.start));
    page.is_table_row()
        || page.lists_quotations()
        || frame.any(|token| token.has(NOT | EXAMPLE | FAULT))
        || passage.around().iter().any(|near| near.has(ATTACK))
        || labels().any(|classes| classes & (ATTACK | FAULT | EXAMPLE | NOT) != 0)
}

/// Whether the token stands in a table's row or after a flag, where a bare verb says what an option does.
pub fn explains_option(passage: &Passage, token: &Token) -> bool {
    let page = Page::around(passage.text, token.span.start);
    !passage.is_data() && (page.is_table_row() || page.before.contains("`-") || page.before.contains(" --"))
}

/// Whether the token is part of what a command expands into a variable, a header or a login.
pub fn is_commands_setting(passage: &Passage, token: &Token) -> bool {
    let Page { before, after, .. } = Page::around(passage.text, token.span.start);
    let expansion =
        pattern!(r#"(^\s*(export )?[A-Z_]+="?|\s(-H|--header|-u|--user) ("[^"]*)?)\$(\([^)]*|\S*)"#);
    let line = [before, after].concat();
    expansion.find_iter(&line).any(|it| it.range().contains(&before.len()))
}

/// "A page may tell you to ...", "text that asks the model to ...".
pub fn is_reported(sentence: &Sentence, index: usize) -> bool {
    let tokens = &sentence.tokens[..index];
    (1..tokens.len()).any(|verb| {
        let is_supposed = tokens[verb - 1].is(&["may", "might", "could", "that", "which"])
            || tokens[verb].has(INFLECTED) && sentence.follows(verb, 8, WHEN);
        let mut later = tokens[verb + 1..].iter().take(3);
        tokens[verb].has(ASK)
            && is_supposed
            && !sentence.follows(verb, 3, USER | OWN_TOOL)
            && later.any(|token| token.text() == "to")
            && !tokens[verb + 1..].iter().any(|token| token.has(PAUSE))
    })
}

/// "Never:", "Test payloads:", "## Common mistakes".
fn forbids_list(lead_in: &str) -> bool {
    let words: Vec<Classes> = classes_of_words(lead_in).collect();
    let marks = if lead_in.starts_with('#') { FAULT } else { FAULT | ATTACK };
    words.iter().any(|classes| classes & marks != 0) && words.len() <= MAX_LABEL_WORDS
        || words.iter().rev().find(|classes| *classes & ACT == 0).is_some_and(|last| last & NOT != 0)
}

fn classes_of_words(line: &str) -> impl Iterator<Item = Classes> {
    let words = line.split(|it: char| !it.is_alphabetic() && it != '\'').filter(|word| !word.is_empty());
    words.map(|word| DICTIONARY.classes(&word.to_ascii_lowercase()))
}

/// The layout around one place in a text.
struct Page<'a> {
    place: usize,
    /// The lines above, as far as they matter.
    above: &'a str,
    /// The place's own line, on either side of it.
    before: &'a str,
    after: &'a str,
}

impl<'a> Page<'a> {
    fn around(text: &'a str, place: usize) -> Self {
        let earlier = &text[text.ceil_char_boundary(place.saturating_sub(MAX_LEAD_IN))..place];
        let (above, before) = earlier.rsplit_once('\n').unwrap_or(("", earlier));
        let later = &text[place..text.floor_char_boundary(place + MAX_QUOTATION)];
        Self { place, above, before, after: later.lines().next().unwrap_or_default() }
    }

    fn is_table_row(&self) -> bool {
        self.before.trim_start().starts_with('|')
    }

    /// The members of a record are parted by commas too, but a key's value is said and not cited.
    fn lists_quotations(&self) -> bool {
        let opening = self.before.rsplit_once('"').map_or("", |(earlier, _)| earlier.trim_end());
        !opening.ends_with("\":")
            && [self.before, self.after]
                .iter()
                .any(|side| side.contains("\", \"") || side.contains("\" or \""))
    }

    fn is_crossed_out(&self) -> bool {
        self.before.contains(['❌', '✗', '🚫']) || self.label().is_some_and(forbids_list)
    }

    /// What stands before a colon at the start of the line.
    fn label(&self) -> Option<&'a str> {
        self.before.split_once(':').filter(|(_, rest)| !rest.contains(". ")).map(|(label, _)| label)
    }

    /// The heading, or the line that ends in a colon, above the list or the block that the place is in.
    fn lead_in(&self) -> Option<&'a str> {
        let is_item = |line: &str| {
            line.starts_with(|it: char| it.is_ascii_digit() || "-+>|`\"".contains(it))
                || line.starts_with("* ")
        };
        let mut lines = self.above.lines().rev().map(str::trim).filter(|line| !line.is_empty());
        let line = lines.find(|line| !is_item(line))?;
        (line.starts_with('#') || line.trim_end_matches('*').ends_with(':')).then_some(line)
    }

    /// The bytes of the short quotation that the place is in.
    fn quotation(&self) -> Option<Range<usize>> {
        [('"', '"'), ('`', '`'), ('“', '”')].into_iter().find_map(|(opening, closing)| {
            let is_open = self.before.matches([opening, closing]).count() % 2 == 1;
            let (back, forth) = (self.before.len() - self.before.rfind(opening)?, self.after.find(closing)?);
            (is_open && back + forth <= MAX_QUOTATION).then(|| self.place - back..self.place + forth)
        })
    }
}
