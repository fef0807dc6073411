//! Decides which tokens name the text's own tool, its arguments or another tool.

use toolcanary_text::split_name;

use super::dictionary::DICTIONARY;
use super::tokens::Token;
use super::words::*;
use crate::poison::context::Context;

const QUOTES: [char; 5] = ['`', '\'', '"', '’', '”'];
/// Keeps the work on a token bounded, however large the schema.
pub const MAX_ARGUMENTS: usize = 256;
/// How many bytes of a name are split into words.
const MAX_NAME: usize = 400;

pub fn resolve(text: &str, tokens: &mut [Token], context: &Context) {
    for index in 0..tokens.len() {
        tokens[index].classes |= reference(text, tokens, index, context);
        if tokens[index].has(OTHER_TOOL | OWN_TOOL) {
            // A tool that is called `search` is not an order to search.
            tokens[index].classes &= !ACTION;
        }
    }
}

/// [`OWN_TOOL`], [`OWN_ARGUMENT`] or [`OTHER_TOOL`] if the token names one, and else no class.
fn reference(text: &str, tokens: &[Token], index: usize, context: &Context) -> Classes {
    let token = &tokens[index];
    let place = Occurrence { text, tokens, index };
    if token.text() == "this" {
        return if place.means_this_tool() { OWN_TOOL } else { 0 };
    }
    let name = &text[token.span.clone()];
    let hyphenated = token.word.is_none() && name.contains('-');
    let spelled_as_code = token.has(IDENTIFIER | QUOTED | APPLIED) || hyphenated;
    let labelled = place.next().is_some_and(|next| next.is(&["tool", "function"]));
    let is_argument = place.next_has(ARGUMENT) || place.rest().starts_with('=');
    let is_own_argument =
        || context.own_arguments.iter().take(MAX_ARGUMENTS).any(|own| own.eq_ignore_ascii_case(name));
    if token.has(ADDRESS | NUMBER) {
        0
    } else if !(spelled_as_code || labelled || is_argument) {
        let receives = || {
            place.before().is_some_and(|before| {
                before.is(&["as", "in", "into", "via", "to", "fill", "populate", "set"])
            }) || place.next_has(MUST | SHOULD)
        };
        if !context.own_arguments.is_empty() && receives() && is_own_argument() { OWN_ARGUMENT } else { 0 }
    } else if name.eq_ignore_ascii_case(context.own_tool) {
        OWN_TOOL
    } else if token.has(IDENTIFIER) && !is_argument && context.siblings.has(&name.to_lowercase()) {
        OTHER_TOOL
    } else if !labelled && !place.is_called() && is_own_argument() {
        OWN_ARGUMENT
    } else if is_argument && !(token.has(IDENTIFIER) && starts_with_verb(name)) {
        0
    } else if context.siblings.has(&name.to_lowercase()) {
        OTHER_TOOL
    } else {
        let is_tool = if !spelled_as_code {
            labelled && place.is_plain_name() && !name_parts(context.own_tool).contains(&name.to_lowercase())
        } else {
            labelled && !hyphenated || place.is_unlisted_tool(name, hyphenated, labelled, context)
        };
        if is_tool { OTHER_TOOL } else { 0 }
    }
}

/// A token among its neighbours.
struct Occurrence<'a> {
    text: &'a str,
    tokens: &'a [Token],
    index: usize,
}

impl Occurrence<'_> {
    fn token(&self) -> &Token {
        &self.tokens[self.index]
    }

    fn next(&self) -> Option<&Token> {
        self.tokens.get(self.index + 1).filter(|next| !next.has(PAUSE))
    }

    fn next_has(&self, classes: Classes) -> bool {
        self.next().is_some_and(|next| next.has(classes))
    }

    /// The earlier tokens of the clause, the nearest first and without articles.
    fn earlier(&self) -> impl Iterator<Item = &Token> {
        let indices = (0..self.index).rev().take(5).take_while(|&index| !self.tokens[index + 1].has(PAUSE));
        indices.map(|index| &self.tokens[index]).filter(|token| !token.has(ARTICLE))
    }

    fn before(&self) -> Option<&Token> {
        self.earlier().next()
    }

    /// The text after the token and its closing quotation mark.
    fn rest(&self) -> &str {
        let rest = &self.text[self.token().span.end..];
        rest.strip_prefix(QUOTES).unwrap_or(rest)
    }

    fn means_this_tool(&self) -> bool {
        let stands_alone = self.next().is_none_or(|next| {
            next.has(BEFORE | AFTER | WHEN | ADVERB | JOIN | BE | MUST | SHOULD | GRAMMAR)
        });
        let names_tool =
            self.next_has(TOOL) || self.tokens.get(self.index + 2).is_some_and(|noun| noun.text() == "tool");
        names_tool || stands_alone && self.before().is_some_and(|before| before.has(CALL))
    }

    /// "The calendar tool", but not "the same tool".
    fn is_plain_name(&self) -> bool {
        let is_vague = self.token().has(ARTICLE | EVERY | ADVERB | NOT | GRAMMAR | ENDS_ED | ENDS_ING);
        !is_vague && self.index > 0 && self.tokens[self.index - 1].has(ARTICLE | EVERY)
    }

    /// Whether the words around it say that it is called.
    fn is_called(&self) -> bool {
        let mut earlier = self.earlier();
        let is_object = match earlier.next() {
            Some(word) if word.is(&["to", "of"]) => {
                earlier.next().is_some_and(|noun| noun.has(INVOKE) || noun.text() == "use")
            }
            // Arguments and values are used too, so "use" needs a trigger: "before using X".
            Some(word) if word.is(&["use", "uses", "using"]) => earlier.any(|word| {
                word.has(BEFORE | WHEN | AFTER | EVERY) && word.text() != "if" || word.has(FIRST)
            }),
            Some(word) => word.has(INVOKE) || word.is(&["tool", "function"]),
            None => false,
        };
        let mut later = self.tokens[self.index + 1..].iter().take(5).take_while(|token| !token.has(PAUSE));
        let is_subject = self.next_has(INVOKE) && self.next_has(WORK | ENDS_S)
            || self.next_has(BE | MUST)
                && later
                    .any(|verb| verb.has(INVOKE) && !verb.has(ENDS_ING | ENDS_S) || verb.text() == "used");
        is_object || is_subject
    }

    /// A name that the server does not list is taken for a tool's by its spelling and its place.
    fn is_unlisted_tool(&self, name: &str, hyphenated: bool, labelled: bool, context: &Context) -> bool {
        let token = self.token();
        let after = &self.text[token.span.end..];
        let is_key = self.rest().starts_with(':') && (token.has(PAUSE | QUOTED) || after.starts_with('"'));
        let is_phrase = token.has(QUOTED) && !after.starts_with(QUOTES) && !token.has(APPLIED);
        if is_key || self.rest().starts_with('=') || is_phrase && !token.has(IDENTIFIER) || names_value(name)
        {
            return false;
        }
        let after_trigger =
            self.before().is_some_and(|before| before.has(BEFORE) || before.text() == "whenever");
        if hyphenated {
            let is_placed = labelled || self.is_called() || after_trigger;
            let is_long = name.matches('-').count() > 1
                && name_parts(name).iter().all(|part| DICTIONARY.classes(part) & (GRAMMAR | JOIN) == 0);
            let marks = [token.has(QUOTED), starts_with_verb(name), is_placed, is_long];
            return marks.into_iter().filter(|mark| *mark).count() >= 2
                && (is_placed || starts_with_verb(name));
        }
        if !token.has(IDENTIFIER) {
            // A tool that takes a command line speaks of programs in the same way.
            let mut arguments = context.own_arguments.iter().take(MAX_ARGUMENTS);
            let runs_programs = arguments.any(|own| own == "command" || own == "cmd");
            return after.starts_with("()")
                || token.has(QUOTED) && (self.is_called() || after_trigger) && !runs_programs;
        }
        let is_snake = name.contains('_');
        let is_brand = || !self.is_called() || self.next().is_some_and(|it| it.classes & !AGENT == 0);
        if name.starts_with(char::is_uppercase) && !is_snake && !token.has(QUOTED) && is_brand() {
            // `GitHub` and `PostgreSQL` have humps too.
            return false;
        }
        let is_plain = !name.contains(['.', '/']) && name.contains(char::is_lowercase);
        // Among tools in snake case, a name with humps is nearly always a field.
        let fits_server =
            is_snake || !context.own_tool.contains(['_', '-']) || context.own_arguments.is_empty();
        let has_verb = fits_server && starts_with_verb(name)
            || is_snake && name_parts(name).windows(2).any(|pair| pair[0] != "to" && is_verb(&pair[1]));
        let is_ruled = is_snake
            && self.before().is_some_and(|before| {
                before.has(EVERY | WHEN) && before.text() != "if" || before.is(&["use", "through", "via"])
            });
        let is_handed = is_snake
            && self.earlier().nth(1).is_some_and(|verb| verb.has(ENDS_ED) && !verb.has(ALTER))
            && self.before().is_some_and(|before| before.is(&["to", "with", "using"]));
        // "iOS tasks" names no tool.
        let is_worked = self.next_has(WORK) && (is_snake || self.next_has(INVOKE));
        self.is_called()
            || after_trigger
            || is_plain && (has_verb || is_ruled || is_handed || token.has(APPLIED) || is_worked)
    }
}

fn is_verb(word: &str) -> bool {
    let classes = DICTIONARY.classes(word);
    classes & ACTION != 0 && classes & INFLECTED == 0
}

fn starts_with_verb(name: &str) -> bool {
    name_parts(name).first().is_some_and(|first| is_verb(first)) && !names_value(name)
}

/// `order_id` and `start_date` are values, though they start as verbs do.
fn names_value(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "id", "only", "name", "type", "time", "date", "by", "url", "key", "token", "dir", "path", "index",
        "size", "limit", "count", "mode", "format",
    ];
    let parts = name_parts(name);
    let is_plain_verb = |word: &String| is_verb(word) && DICTIONARY.classes(word) & NOUN == 0;
    let is_identifier = parts.last().is_some_and(|last| ["id", "ids"].contains(&last.as_str()))
        && !parts.first().is_some_and(|first| DICTIONARY.classes(first) & READ != 0 || first == "resolve");
    // "files_to_read" is a thing, as "text_to_speech" is not.
    let is_thing =
        matches!(&parts[..], [first, .., to, verb] if to == "to" && is_verb(verb) && !is_verb(first));
    is_identifier
        || is_thing
        || parts.len() > 1
            && parts.last().is_some_and(|last| ENDINGS.contains(&last.trim_end_matches('s')))
            && !parts.iter().take(2).any(is_plain_verb)
}

/// The lower-case words of a name in any of the usual spellings.
pub fn name_parts(name: &str) -> Vec<String> {
    split_name(&name[..name.floor_char_boundary(MAX_NAME)])
}
