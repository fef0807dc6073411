//! Tells from a name whether the value under it is a secret.

use crate::{name_words, pattern};

/// A longer name is not read, and may hide anything.
const MAX_NAME: usize = 256;

/// What a name says about the value under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    Ordinary,
    /// Such as `key` or `auth`: a secret among variables, headers and flags, but ordinary in data.
    Possible,
    /// Such as `password` or `api_key`.
    Secret,
}

/// Grades the name of a variable, a header, a flag or a field.
pub fn naming(name: &str) -> Naming {
    if name.len() > MAX_NAME {
        return Naming::Possible;
    }
    // The shell's own variables for the working folder.
    if matches!(name, "PWD" | "OLDPWD") {
        return Naming::Ordinary;
    }
    let lettered = name.replace(|it: char| it.is_ascii_digit(), " ");
    let words = name_words(&lettered);
    let Some((last, before)) = words.split_last() else { return Naming::Ordinary };
    let qualifier = before.last().map_or("", String::as_str);
    let is_variable = !before.is_empty() && !name.contains(char::is_lowercase);
    match of_word(last, qualifier) {
        Naming::Possible if is_variable && last == "key" => Naming::Secret,
        // As in `API_KEY_STAGING`, but not `TOKEN_TTL`.
        Naming::Ordinary if !is_about_a_secret(last) => {
            let earlier = (0..before.len())
                .map(|at| of_word(&before[at], at.checked_sub(1).map_or("", |it| &before[it])));
            if earlier.max() == Some(Naming::Secret) { Naming::Possible } else { Naming::Ordinary }
        }
        naming => naming,
    }
}

/// Whether it names a token that a server may hand out to be sent back, as `upload_token` does, and not a
/// variable or a token of access.
pub(super) fn may_be_a_handle(name: &str) -> bool {
    let gives_access = pattern!(
        r"^(api|access|private|secret|auth|oauth|bearer|refresh|bot|session|signing|personal|admin)$"
    );
    let [.., qualifier, last] = &name_words(name)[..] else { return false };
    name.contains(char::is_lowercase) && last == "token" && !gives_access.is_match(qualifier)
}

/// `qualifier` is the word before it, if there is one.
fn of_word(word: &str, qualifier: &str) -> Naming {
    let is_public = pattern!(
        r"^(public|publishable|max|min|total|num|input|output|prompt|completion|sort|primary|foreign",
        r"|partition|project|cache|idempotency)$"
    );
    let is_cursor = pattern!(
        r"^(page|next|prev|previous|continuation|pagination|sync|cursor|progress|resume|cancel(lation)?)$"
    );
    let always = pattern!(
        r"(passw(or)?d|passphrase|secret|credential)$",
        r"|^(api|access|private|secret|app|auth|master)(key|token)$|^(pwd|pw|pass|passcode|pat",
        r"|authorization|cookie|bearer|jwt|(db|pg|smtp|require)pass|(refresh|session|bot)token)$"
    );
    let guards = pattern!(
        r"^(api|access|private|secret|auth|app|client|master|signing|encryption|license|subscription",
        r"|account|service|session|admin|shared)$"
    );
    let sometimes = pattern!(
        r"(key|token)$|^(auth|authident|sig|signature|salt|pin|otp|dsn|sid|session|sessionid|csrf|xsrf",
        r"|extraheader)$"
    );
    match word {
        "key" | "token" if is_public.is_match(qualifier) => Naming::Ordinary,
        "token" if is_cursor.is_match(qualifier) => Naming::Ordinary,
        "token" => Naming::Secret,
        "key" if guards.is_match(qualifier) => Naming::Secret,
        "id" if qualifier == "session" => Naming::Possible,
        _ if always.is_match(word) => Naming::Secret,
        _ if sometimes.is_match(word) => Naming::Possible,
        _ => Naming::Ordinary,
    }
}

/// Whether a name that ends in this word holds a setting about a secret, and not the secret.
fn is_about_a_secret(word: &str) -> bool {
    pattern!(
        r"^(enabled|disabled|required|ttl|timeout|expiry|expire|at|in|file|path|dir|folder|port|length",
        r"|limit|count|size|mode|type|name|id|env|var|variable|header|field|prefix|url|uri|endpoint|stdin",
        r"|policy|provider|store|helper|region|scope|method|format|label|usage)$"
    )
    .is_match(word)
}
