//! Finds the values that stand under a secret's name.
//!
//! The text may be cut off, malformed or quoted inside another, and its layout has to survive a replacement.
//! So no format is parsed: each name is found, and then the ways in which a value can follow one are tried.

use std::ops::Range;

use super::names::may_be_a_handle;
use super::values::{
    is_distinctive, is_ordinary_word, is_path, is_placeholder, is_reference, looks_random,
    speaks_of_a_secret, without_scheme,
};
use super::{Confidence, FoundSecret, Naming, Syntax, naming};
use crate::pattern;

/// How far a value is followed, so that the work stays linear in the text.
const MAX_VALUE: usize = 8 << 10;
/// How long a name may be, and how much of the line before it is read.
const MAX_NAME: usize = 128;

/// How a value is tied to its name.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// `name=value`.
    Equals,
    /// `--name value`, or a message about that flag.
    Flag,
    /// `name: value`, which prose uses too.
    Colon,
    /// `name = value`, which code uses too.
    Assignment,
    /// Nothing but a space or a bracket.
    Adjacent,
    /// `<name>value</name>`.
    Element,
}

/// One occurrence of a name.
struct Label<'a> {
    name: &'a str,
    naming: Naming,
    /// What stands before it on its line.
    lead: &'a str,
    syntax: Syntax,
}

pub(super) fn values(text: &str, syntax: Syntax) -> Vec<FoundSecret> {
    let hint = pattern!(
        r"(?i-u)key|token|secret|pass|pw|pat|auth|cookie|cred|bearer|jwt|sig|salt|pin|otp|dsn|sid|session|srf"
    );
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let mut found: Vec<FoundSecret> = Vec::new();
    let mut done = 0;
    while let Some(hinted) = hint.find_at(text, done) {
        let start = hinted.start()
            - text.as_bytes()[done..hinted.start()].iter().rev().take_while(|it| is_in_name(it)).count();
        let end =
            hinted.end() + text.as_bytes()[hinted.end()..].iter().take_while(|it| is_in_name(it)).count();
        done = end;
        let before = &text[text.ceil_char_boundary(start.saturating_sub(MAX_NAME))..start];
        let lead = before.rsplit(['\n', '\r']).next().unwrap_or_default();
        let rest = &text[end..text.floor_char_boundary(end + MAX_VALUE)];
        let name = &text[start..end];
        if name.len() > MAX_NAME {
            continue;
        }
        let Some((link, length)) = link(name, lead, rest) else { continue };
        let name = name.trim_start_matches('-');
        // In `session.password`, what holds the value is the last part.
        let own = name.rsplit('.').next().unwrap_or(name);
        if naming(own) == Naming::Ordinary {
            continue;
        }
        let is_flag = start + name.len() < end;
        let naming = match naming(name) {
            Naming::Ordinary => continue,
            _ if is_flag => Naming::Secret,
            naming => naming,
        };
        let is_in_query = lead.ends_with(['?', '&']) && link == Link::Equals;
        let label = Label { name, naming, lead, syntax: if is_in_query { Syntax::Argument } else { syntax } };
        for (range, is_quoted) in label.ranges(link, &rest[length..]) {
            // In prose, a link may be followed by a bracket or a stop.
            let marks: &[char] = if is_in_query && syntax == Syntax::Text && !is_quoted {
                &[')', ']', '>', '.', ',', ';', '`']
            } else {
                &[]
            };
            let whole = rest[length..][range.clone()].trim_end_matches(marks);
            let range = range.start..range.start + whole.len();
            let value = if whole.contains(' ') { without_scheme(whole) } else { whole };
            if let Some(confidence) = label.confidence(value, link, is_quoted) {
                done = end + length + range.end;
                found.push(FoundSecret::new(name, done - value.len()..done, confidence));
            }
        }
    }
    found
}

/// How what follows a name ties a value to it, and the length of that tie.
fn link(name: &str, lead: &str, rest: &str) -> Option<(Link, usize)> {
    let length = |tie: &regex::Regex| tie.find(rest).map(|it| it.end());
    // As in `name="password" value="…"`, in any of XML, JSON, YAML and property lists.
    let paired = pattern!(
        r#"^(?:\\*["'])?,?\s+\\*["']?(?:value|content)\\*["']?[ \t]*[=:][ \t]*|^\\*",\\*"value\\*":"#
    );
    if let Some(length) = length(paired) {
        return Some((Link::Equals, length));
    }
    let element = if lead.ends_with('>') {
        length(pattern!(r"^</\w+>\s*<(?:string|value)>\s*"))
    } else {
        let is_opening_tag = pattern!(r"<(\w+:)?$").is_match(lead);
        if is_opening_tag { length(pattern!(r"^(?: [^<>]*[^/<>])?>\s*(?:<!\[CDATA\[)?")) } else { None }
    };
    if let Some(length) = element {
        return Some((Link::Element, length));
    }
    let assigned = pattern!(
        r#"^(?:\\*["'`])?[\])]?(?::[ \t]*[&[:word:]][[:word:]&'<>\[\]|. ]{0,40}? = "#,
        r#"|[ \t]*(?:=>|:=|:-|={1,3}|:|\|\||\?\?)[ \t]*)"#
    );
    if let Some(tie) = assigned.find(rest)
        && !rest[tie.end()..].starts_with("//")
        && !rest.starts_with("::")
    {
        let link = match tie.as_str().trim_start_matches(['\\', '"', '\'', '`']) {
            "=" | ":-" => Link::Equals,
            sign if sign.trim() == ":" => Link::Colon,
            _ => Link::Assignment,
        };
        return Some((link, tie.end()));
    }
    if name.starts_with('-') {
        let length = length(pattern!(r#"^\\*["'],\s*|^["']?\s*\n\s*- +|^[ \t]+"#))?;
        let is_next_flag = rest[length..].trim_start_matches(['"', '\'']).starts_with('-');
        return if is_next_flag { None } else { Some((Link::Flag, length)) };
    }
    // As in `getenv("TOKEN", "…")`, `setPassword("…")` and `password …`.
    let is_first_argument = lead.ends_with("(\"") || lead.ends_with("('");
    let tie = if is_first_argument { pattern!(r#"^["'], *"#) } else { pattern!(r"^\(|^[ \t]+") };
    Some((Link::Adjacent, length(tie)?))
}

impl Label<'_> {
    fn starts_its_line(&self) -> bool {
        pattern!(r#"^[\s#;-]*(export |set |ENV )?["']?$"#).is_match(self.lead)
    }

    /// Where the values are that `rest` starts with, and whether each is in quotes.
    fn ranges(&self, link: Link, rest: &str) -> Vec<(Range<usize>, bool)> {
        if link == Link::Element {
            let end = rest.find("]]>").into_iter().chain(rest.find('<')).min();
            return Vec::from_iter(end.map(|end| (0..rest[..end].trim_end().len(), true)));
        }
        if let Some(range) = quoted(rest) {
            return vec![(range, true)];
        }
        if let Some(open) = pattern!(r#"^\[\s*["']"#).find(rest) {
            return listed(rest, open.end() - 1);
        }
        let is_whole_line = self.syntax != Syntax::Argument && link != Link::Flag && self.starts_its_line();
        if is_whole_line && link == Link::Colon && pattern!(r"^([|>][+-]?)?[ \t]*\r?\n").is_match(rest) {
            return indented(rest, self.lead.len());
        }
        // A block, a reference, or the start of the next field.
        if rest.starts_with(['{', '[', '(', '<', '&', ',', ';', '/', '=', '\\']) && !is_whole_line
            || rest.starts_with(['{', '['])
        {
            return Vec::new();
        }
        let is_header = link == Link::Colon && pattern!(r"(?i)(cookie|authorization)$").is_match(self.name);
        let bare = if is_whole_line && self.syntax == Syntax::Settings {
            pattern!(r"^[^\r\n]*")
        } else if is_whole_line && !pattern!(r#"^[\w.]+[(\[]|^[^\r\n]*[,;({][ \t]*(\r?\n|$)"#).is_match(rest)
            || is_header
        {
            pattern!(r#"^[^\r\n"'\\]*"#)
        } else if self.syntax == Syntax::Argument {
            pattern!(r#"^(?i-u:(?:bearer|basic|token) +)?(?:\$\{[^}]*\}|\{\{[^}]*\}\}|[^&\s"'\\])*"#)
        } else {
            pattern!(r#"^(?i-u:(?:bearer|basic|token) +)?(?:\$\{[^}]*\}|[^&,;\s"'`\\)}\]<])*"#)
        };
        let value = bare.find(rest).map_or("", |it| it.as_str());
        let value = value.split_once(" #").map_or(value, |(own, _)| own).trim_end();
        let value = if self.syntax == Syntax::Settings { value.trim_end_matches([',', ';']) } else { value };
        vec![(0..value.len(), false)]
    }

    /// `None` if the value is no secret.
    fn confidence(&self, value: &str, link: Link, is_quoted: bool) -> Option<Confidence> {
        if is_reference(value) || is_path(value) {
            return None;
        }
        if self.syntax == Syntax::Argument && link != Link::Adjacent {
            return Some(Confidence::High);
        }
        let is_setting =
            pattern!(r"^([\^~<>=]*v?\d+(\.\d+){1,2}|\d{1,3}|\w{1,3}|https?://\S*)$").is_match(value);
        // A PIN is a few digits. A long value under that name is a digest or a commit that was pinned.
        let is_token = is_generated(value) && !self.name.to_ascii_lowercase().ends_with("pin");
        if is_setting || speaks_of_a_secret(value) || self.naming == Naming::Possible && !is_token {
            return None;
        }
        let is_data = self.syntax == Syntax::Settings;
        // A call, a member or a variable.
        let is_code = !is_quoted
            && !is_data
            && pattern!(
                r"^[A-Za-z_$][\w$]*(\??\.[A-Za-z_]\w*)*[(\[]|^[A-Za-z_]+(\??\.[A-Za-z_]\w*)+$|^(await|new) "
            )
            .is_match(value);
        let has_digit = value.contains(|it: char| it.is_ascii_digit());
        let is_one_word = !value.contains(char::is_whitespace);
        let counts = match link {
            _ if is_code => false,
            Link::Adjacent if value.starts_with('-') => false,
            Link::Adjacent if is_quoted => is_distinctive(value) && is_one_word && has_digit,
            Link::Adjacent => {
                is_one_word
                    && (is_data && self.starts_its_line() || is_distinctive(value) && looks_random(value))
            }
            Link::Flag => is_data || !is_ordinary_word(value),
            Link::Colon => is_quoted || self.starts_its_line() || !is_ordinary_word(value),
            _ => true,
        };
        let is_variable = link == Link::Equals && !self.name.contains(char::is_lowercase);
        let is_literal = is_data || is_quoted || is_variable || has_digit && is_one_word;
        let is_surely_named = self.naming == Naming::Secret && !may_be_a_handle(self.name);
        let is_sure = is_literal && !is_placeholder(value) && (is_data || is_surely_named);
        counts.then_some(if is_sure { Confidence::High } else { Confidence::Medium })
    }
}

/// Whether a value under a name such as `key` is a token, and not a word, a number or a record's UUID.
fn is_generated(value: &str) -> bool {
    pattern!(r"^[[:word:]+/=.~-]{16,}$").is_match(value)
        && looks_random(value)
        && !pattern!(r"^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-|^[\w-]+/.*\.\w{2,5}$").is_match(value)
}

/// The inside of the string that `text` starts with. One that is cut off runs to the end of its line.
fn quoted(text: &str) -> Option<Range<usize>> {
    let opening = pattern!(r#"^[bfru]?("""|'''|\\*["'`])"#).captures(text)?.get(1)?;
    let (quote, inside) = (opening.as_str(), &text[opening.end()..]);
    let is_long = quote.len() == 3 && !quote.starts_with('\\');
    let is_escaped =
        |at: usize| inside[..at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
    let closing = inside.match_indices(quote).map(|(at, _)| at).find(|at| !is_escaped(*at));
    let line_end = if is_long { None } else { inside.find(['\r', '\n']) };
    let length = closing.into_iter().chain(line_end).min().unwrap_or(inside.len());
    let value = if is_long { inside[..length].trim() } else { &inside[..length] };
    let start = opening.end() + if is_long { length - inside[..length].trim_start().len() } else { 0 };
    Some(start..start + value.len())
}

/// The strings of a list, of which the first opens at `start`.
fn listed(text: &str, mut start: usize) -> Vec<(Range<usize>, bool)> {
    let mut strings = Vec::new();
    while let Some(range) = quoted(&text[start..]) {
        strings.push((start + range.start..start + range.end, true));
        let Some(gap) = pattern!(r#"^["']\s*,\s*"#).find(&text[start + range.end..]) else { break };
        start += range.end + gap.end();
    }
    strings
}

/// The lines of a YAML block or list under a name that is indented by `depth`. A nested mapping has names of
/// its own.
fn indented(text: &str, depth: usize) -> Vec<(Range<usize>, bool)> {
    let is_block = text.starts_with(['|', '>']);
    let mut lines = Vec::new();
    let mut start = 0;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let content = line.trim_start();
        let item = if is_block { None } else { content.strip_prefix("- ") };
        let value = item.unwrap_or(content).trim_end();
        let is_inside = line.len() - content.len() + usize::from(item.is_some()) > depth;
        if index > 0 && !value.is_empty() {
            if !is_inside || !is_block && (value.contains(": ") || value.ends_with(':')) {
                break;
            }
            let offset = start + line.trim_end().len() - value.len();
            let range = quoted(value).unwrap_or(0..value.len());
            lines.push((offset + range.start..offset + range.end, is_block));
        }
        start += line.len();
    }
    lines
}
