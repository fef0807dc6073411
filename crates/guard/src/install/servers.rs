//! Turns one server's entry into one that starts the guard, and back.

use serde_json::Value;
use toolcanary_text::printable;

use super::Wrapping;
use super::entry::{Entry, Word};
use super::keys::{self, BY_HAND, HEADER_KEYS, NOT_HTTP, URL_KEYS};
use crate::values::url;

const NOT_OURS: &str = "it was not wrapped by `guard install`";
/// The `type` of OpenCode's remote entries. Its local ones have their command in one list.
const LISTED_REMOTE: &str = "remote";

/// An error says why the entry is left alone.
pub(super) fn wrap(entry: &mut Entry, name: &str, wrapping: &Wrapping) -> Result<(), String> {
    if name.contains('\0') {
        return Err("its name cannot stand on a command line".to_owned());
    }
    let program = entry.new_word(wrapping.program.as_deref().ok_or("no program is named for it")?);
    let mut words = ["guard", "--watch", &format!("--name={name}")].map(|it| entry.new_word(it)).to_vec();
    wrapping.adjust(&mut words, 1, |text| entry.new_word(text));
    let key = entry.program_key();
    if entry.value.get(key).is_none() {
        return wrap_remote(entry, name, program, words, wrapping);
    }
    keys::check(&entry.value, false)?;
    if entry.is_one_list() {
        if entry.args().is_empty() || entry.value.get("args").is_some() {
            return Err("its command is empty, or is in two lists".to_owned());
        }
        entry.prepend_args(&[&[program][..], &words, &[entry.new_word("--")]].concat(), key);
        return Ok(());
    }
    let command = entry.word(key).ok_or("its command is not a text")?;
    if command.text.trim().is_empty() {
        return Err("its command is empty".to_owned());
    }
    match entry.value.get("args") {
        None => words.push(entry.new_word("--was=no-args")),
        Some(Value::Null) => words.push(entry.new_word("--was=null-args")),
        Some(_) => {}
    }
    words.extend([entry.new_word("--"), command]);
    entry.set(key, &program);
    entry.prepend_args(&words, key);
    Ok(())
}

/// Turns a remote entry into a local one. Headers become variables, which keeps them out of the process list
/// and lets the client fill them in as before.
fn wrap_remote(
    entry: &mut Entry,
    name: &str,
    program: Word,
    mut words: Vec<Word>,
    wrapping: &Wrapping,
) -> Result<(), String> {
    let old = entry.value.clone();
    let remote = URL_KEYS.iter().find_map(|key| Some((*key, entry.word(key)?)));
    let unreachable = if old["transport"].is_object() {
        "its `transport` is a table"
    } else {
        "the client starts it by itself"
    };
    let (url_key, address) = remote.ok_or(unreachable)?;
    keys::check(&old, true)?;
    let count = |keys: &[&str]| keys.iter().filter(|key| old.get(key).is_some()).count();
    if count(URL_KEYS) > 1 || count(HEADER_KEYS) > 1 || count(&["args", "env", "environment"]) > 0 {
        return Err(format!("its entry has settings that cannot be carried over. {BY_HAND}"));
    }
    let scheme = address.text.trim().split_once("://").map(|(scheme, _)| scheme.to_lowercase());
    if scheme.is_some_and(|it| !it.ends_with("http") && !it.ends_with("https")) {
        return Err(NOT_HTTP.to_owned());
    }
    let header_key = HEADER_KEYS.iter().find(|key| old[key].is_object());
    let headers: Vec<&String> =
        header_key.and_then(|key| old[key].as_object()).into_iter().flat_map(|it| it.keys()).collect();
    let is_key = |name: &str| ["auth", "key", "token"].iter().any(|word| name.contains(word));
    let has_key = headers.iter().any(|name| is_key(&name.to_lowercase()));
    if !has_key && !url::is_all_loopback(&address.text) && !wrapping.signed_in.contains(&address.text) {
        let name = printable(&shlex::try_quote(name).unwrap_or_default());
        return Err(format!("it may need OAuth. Run `toolcanary guard login {name}`, and then this again"));
    }
    if address.text.contains('?') || address.text.split('/').nth(2).is_some_and(|host| host.contains('@')) {
        return Err(format!(
            "the query or the password in its URL would show in the process list. {BY_HAND}"
        ));
    }
    let is_listed = old["type"] == LISTED_REMOTE;
    words.extend([entry.with_prefix("--url=", &address), entry.new_word(&format!("--was={url_key}"))]);
    entry.rename(url_key, "command");
    if let Some(key) = header_key {
        words.extend(headers.iter().map(|name| entry.new_word(&format!("--header-env={name}"))));
        words.push(entry.new_word(&format!("--was={key}")));
        entry.rename(key, if is_listed { "environment" } else { "env" });
    }
    if let Some(kind) = entry.word("type") {
        words.push(entry.with_prefix("--was=type:", &kind));
        entry.set("type", &entry.new_word(if is_listed { "local" } else { "stdio" }));
    }
    if is_listed {
        entry.set_list(url_key, &[vec![program], words].concat());
    } else {
        entry.set(url_key, &program);
        entry.prepend_args(&words, url_key);
    }
    Ok(())
}

/// The words before the server's command, and where `guard` is among them.
fn own_words(entry: &Entry) -> Result<(Vec<Word>, usize), String> {
    let words: Vec<Word> = entry.args().into_iter().take_while(|word| word.text != "--").collect();
    let verb = usize::from(entry.is_one_list());
    if words.get(verb).is_some_and(|word| word.text == "guard") {
        Ok((words, verb))
    } else {
        Err(NOT_OURS.to_owned())
    }
}

/// Brings an entry that is wrapped already up to date: its binary, its folders, and what was asked for.
pub(super) fn adjust(entry: &mut Entry, wrapping: &Wrapping) -> Result<(), String> {
    let (before, verb) = own_words(entry)?;
    let mut words = before.clone();
    wrapping.adjust(&mut words, verb + 1, |text| entry.new_word(text));
    let key = entry.program_key();
    match &wrapping.program {
        Some(program) if entry.is_one_list() => words[0] = entry.new_word(program),
        Some(program) if entry.value[key] != *program => entry.set(key, &entry.new_word(program)),
        _ => {}
    }
    if !words.iter().map(|word| &word.text).eq(before.iter().map(|word| &word.text)) {
        entry.replace_args(before.len(), &words);
    }
    Ok(())
}

pub(super) fn unwrap(entry: &mut Entry) -> Result<(), String> {
    let all = entry.args();
    let (ours, _) = own_words(entry)?;
    let key = entry.program_key();
    let was = |what: &str| ours.iter().any(|word| word.text.strip_prefix("--was=") == Some(what));
    if entry.is_one_list() && all.len() > ours.len() + 1 {
        entry.replace_args(ours.len() + 1, &[]);
        return Ok(());
    }
    if let Some(command) = all.get(ours.len() + 1) {
        entry.set(key, command);
        let has_no_others = all.len() == ours.len() + 2;
        if has_no_others && was("no-args") {
            entry.remove("args");
        } else if has_no_others && was("null-args") {
            entry.set_literal("args", "null".to_owned());
        } else {
            entry.replace_args(ours.len() + 2, &[]);
        }
        return Ok(());
    }
    let after = |prefix: &str| ours.iter().find_map(|word| entry.without_prefix(prefix, word));
    let address = after("--url=").ok_or(NOT_OURS)?;
    let kind = after("--was=type:");
    entry.set("command", &address);
    entry.rename("command", URL_KEYS.iter().find(|key| was(key)).ok_or(NOT_OURS)?);
    entry.remove("args");
    if let Some(key) = HEADER_KEYS.iter().find(|key| was(key)) {
        entry.rename(if entry.is_one_list() { "environment" } else { "env" }, key);
    }
    if let Some(kind) = kind {
        entry.set("type", &kind);
    }
    Ok(())
}
