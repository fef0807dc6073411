//! What a value itself shows: a key's shape, a reference to a secret, or a word that waits to be replaced.

use regex::Regex;

use super::{Naming, Syntax, find, naming};
use crate::encodings::{from_base64, percent_decoded};
use crate::pattern;

/// A shorter value turns up in ordinary text by chance.
const MIN_DISTINCTIVE: usize = 8;
/// How often letters and digits must alternate in a generated token. In `utf8mb4` they do so three times.
const MIN_ALTERNATIONS: usize = 4;

/// Keys whose shape gives them away.
pub fn key_shapes() -> &'static Regex {
    pattern!(
        r"(?-u)\b(AKIA[0-9A-Z]{16}|gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,}|glpat-[\w-]{20,}",
        r"|xox[abprs]-[\w-]{20,}|[sr]k_live_[A-Za-z0-9]{16,}|sk-[\w-]{32,}|AIza[\w-]{35}",
        r"|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})"
    )
}

/// Whether it says where the secret is, or that it is hidden or absent.
pub(super) fn is_reference(value: &str) -> bool {
    let reference = pattern!(
        r"^(\$\{[^}:]*(:[^-}][^}]*)?\}|\$\{\w+:-\}|\$[A-Z_][A-Z0-9_]*|%\w+%|\{\{.*\}\}|\{[A-Za-z_.]+\}",
        r"|\{(env|file):[^}]*\}|\$\{\{.*\}\}|<[^<>]*>|\$\(.*\)|op://.*|\[(redacted|key|secret)[^\]]*\]|\*+|\.{3}|…",
        r"|(?i:true|false|none|null|nil|undefined)|)$"
    );
    reference.is_match(without_scheme(value.trim()))
}

/// Whether it is a reference, or reads like a word that waits to be replaced. The latter is a guess, which
/// may spare a warning but never a redaction.
pub fn is_placeholder(value: &str) -> bool {
    let waiting = pattern!(
        r"(?i)^((your|my|insert|replace|enter|put)[ _-][a-z _-]*(key|token|secret|password|pat)[a-z _-]*",
        r"|your[ _-].*|.*[ _-]here|x{4,}|changeme|dummy|example|placeholder|todo)$"
    );
    is_reference(value) || waiting.is_match(without_scheme(value.trim()))
}

/// Whether it names the file that holds a secret.
pub fn is_path(value: &str) -> bool {
    pattern!(
        r"^(~|\.\.?|\$\{\w+\})?/[\w. -]+(/[\w. -]+)*\.\w{2,5}$|^(~|\.\.?|\$\{\w+\})/",
        r"|^/(home|root|Users|etc|run|var|tmp|opt|mnt|srv|usr)/|^[A-Za-z]:\\"
    )
    .is_match(value)
}

/// Whether letters and digits alternate in it as they do in a generated token.
pub fn looks_random(word: &str) -> bool {
    let changes =
        word.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    changes.count() >= MIN_ALTERNATIONS && !word.starts_with('/')
}

/// Whether a value can be looked for in other text, without finding ordinary words there.
pub fn is_distinctive(value: &str) -> bool {
    value.len() >= MIN_DISTINCTIVE && !is_ordinary_word(value) && !speaks_of_a_secret(value)
}

pub(super) fn is_ordinary_word(value: &str) -> bool {
    pattern!(r"^([A-Z]?[a-z]{1,13}|[A-Z]{1,13})[.!?]?$").is_match(value)
}

/// Whether it is a secret's name or a sentence about one, such as `access_token` or `Enter a password`.
pub(super) fn speaks_of_a_secret(value: &str) -> bool {
    if pattern!(r"^([A-Za-z_.]+|[A-Z][A-Z0-9]*(_[A-Z0-9]+)+)$").is_match(value) {
        return naming(value) == Naming::Secret && (value.contains(['_', '.']) || value.len() <= 16);
    }
    let mut words = value.split(' ');
    value.contains(' ')
        && value.starts_with(char::is_uppercase)
        && words.any(|word| is_ordinary_word(word) && naming(word) != Naming::Ordinary)
}

/// The credential of a value such as `Bearer abc`.
pub(super) fn without_scheme(value: &str) -> &str {
    let scheme = pattern!(r"^(?i-u:bearer|basic|token|apikey)( +|$)").find(value);
    &value[scheme.map_or(0, |it| it.end())..]
}

/// The secrets that the value of a variable, a header or a flag holds, each as a server might quote it:
/// the whole if `name` says so, the password of a URL, the credential after a scheme, a cookie, a line of a
/// key.
pub fn parts(name: &str, value: &str) -> Vec<String> {
    let value = value.trim();
    let inner = find(value, Syntax::Argument).into_iter().filter(|it| it.confidence > super::Confidence::Low);
    let mut wholes: Vec<&str> = inner.map(|found| &value[found.range]).collect();
    if naming(name) != Naming::Ordinary && !is_reference(value) && !is_path(value) {
        wholes.insert(0, without_scheme(value));
    }
    let mut parts = Vec::new();
    for whole in wholes {
        let login = from_base64(whole).and_then(|bytes| String::from_utf8(bytes).ok());
        let pieces =
            [whole].into_iter().chain(login.as_deref()).flat_map(pieces_of).filter(|it| is_distinctive(it));
        let pieces: Vec<String> = pieces.map(str::to_owned).collect();
        for part in [whole.to_owned(), percent_decoded(whole)].into_iter().chain(pieces) {
            if !parts.contains(&part) {
                parts.push(part);
            }
        }
    }
    parts
}

/// The values in `a=b; c=d`, the password in `user:password`, and the lines of a key.
fn pieces_of(whole: &str) -> Vec<&str> {
    if whole.contains("://") || whole.starts_with(['{', '[']) {
        return Vec::new();
    }
    let pieces = whole.split([';', ',', '\n']).map(str::trim).filter(|piece| !piece.starts_with("-----"));
    pieces
        .map(|piece| piece.trim_end_matches('=').split_once(['=', ':']).map_or(piece, |(_, value)| value))
        .collect()
}
