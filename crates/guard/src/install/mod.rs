//! Puts the guard into a client's config, and takes it out again. Each entry is edited in place and carries
//! all that undoes it, so comments and later edits stay.

mod entry;
mod locate;

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;
use toolcanary_scan::Server;
use toolcanary_text::{Editable, printable};

use self::entry::{Entry, Word};
use crate::error::Error;
use crate::values::url;

const URL_KEYS: &[&str] = &["url", "serverUrl", "httpUrl"];
const HEADER_KEYS: &[&str] = &["headers", "http_headers"];
/// A remote entry with one of these says more than the guard could carry over.
const SPECIAL_KEYS: &[&str] = &[
    "oauth",
    "auth",
    "authProviderType",
    "bearer_token",
    "bearer_token_env_var",
    "env_http_headers",
    "headersHelper",
    "transport",
    "env",
    "args",
];
const NOT_OURS: &str = "it was not wrapped by `guard install`";

/// The guard's command line, as it is put into each entry.
#[derive(Clone, Debug, Default)]
pub struct Wrapping {
    /// The path of this program.
    pub program: String,
    /// `None` has a new entry watch, and leaves one that is wrapped already as it is.
    pub enforces: Option<bool>,
    /// An absolute path.
    pub policy: Option<String>,
    /// The user's home, for a guard whose client hides it. `None` leaves an entry's folders as they are.
    pub home: Option<String>,
    /// With `home`: what `XDG_CONFIG_HOME` names.
    pub config_home: Option<String>,
}

/// A config after its entries have been wrapped or unwrapped.
#[derive(Debug, Default)]
pub struct Rewired {
    /// The whole file, in its own encoding.
    pub content: Vec<u8>,
    /// The names of the servers that changed.
    pub changed: Vec<String>,
    /// Why others were left alone.
    pub warnings: Vec<String>,
}

/// `servers` are those of `file` to wrap, and `content` is what it holds.
pub fn wrap_servers(
    file: &Path,
    content: &[u8],
    servers: &[&Server],
    wrapping: &Wrapping,
) -> Result<Rewired, Error> {
    rewire(file, content, servers, &|entry, server| {
        if server.inventory().guarded { adjust(entry, wrapping) } else { wrap(entry, &server.name, wrapping) }
    })
}

pub fn unwrap_servers(file: &Path, content: &[u8], servers: &[&Server]) -> Result<Rewired, Error> {
    rewire(file, content, servers, &|entry, server| {
        if server.inventory().guarded { unwrap(entry) } else { Ok(()) }
    })
}

/// An error says why the entry is left alone.
type Change<'a> = &'a dyn Fn(&mut Entry, &Server) -> Result<(), &'static str>;

fn rewire(file: &Path, content: &[u8], servers: &[&Server], change: Change) -> Result<Rewired, Error> {
    let problem = |why: &str| Error::Input(format!("{}: {why}", printable(&file.to_string_lossy())));
    let original =
        Editable::open(content).ok_or_else(|| problem("its encoding is damaged, so it cannot be edited"))?;
    let pointers = servers.iter().map(|server| server.entry.as_str()).collect();
    let mut entries =
        locate::entries(file, &original.text, &original, &pointers).map_err(|why| problem(&why))?;
    let mut rewired = Rewired::default();
    let mut edits = Vec::new();
    for server in servers {
        let entry = entries.remove(&server.entry).ok_or("its entry cannot be edited");
        match entry.and_then(|mut entry| change(&mut entry, server).map(|()| entry.edits)) {
            Ok(own) if own.is_empty() => {}
            Ok(own) => {
                edits.extend(own);
                rewired.changed.push(server.name.clone());
            }
            Err(why) => {
                rewired.warnings.push(format!("{} is left alone, because {why}.", printable(&server.name)))
            }
        }
    }
    let is_sound = |text: &String| locate::entries(file, text, &original, &HashSet::new()).is_ok();
    let edited = entry::apply(&original.text, edits).filter(|text| *text == original.text || is_sound(text));
    let edited = edited.ok_or_else(|| problem("it is unchanged, since the edit would break its layout"))?;
    rewired.content = original.encode(&edited);
    Ok(rewired)
}

impl Wrapping {
    /// The flags that say where things are, each with its value. One without a value is to be taken out.
    fn places(&self) -> Vec<(&'static str, Option<&String>)> {
        let mut places = Vec::new();
        if self.policy.is_some() {
            places.push(("--policy", self.policy.as_ref()));
        }
        if self.home.is_some() {
            places.extend([("--home", self.home.as_ref()), ("--config-home", self.config_home.as_ref())]);
        }
        places
    }
}

fn wrap(entry: &mut Entry, name: &str, wrapping: &Wrapping) -> Result<(), &'static str> {
    if name.contains('\0') {
        return Err("its name cannot stand on a command line");
    }
    let mut flags = vec!["guard".to_owned()];
    if wrapping.enforces != Some(true) {
        flags.push("--watch".to_owned());
    }
    let places = wrapping.places().into_iter();
    flags.extend(places.filter_map(|(flag, value)| Some(format!("{flag}={}", value?))));
    flags.push(format!("--name={name}"));
    let mut words: Vec<Word> = flags.iter().map(|flag| entry.new_word(flag)).collect();
    let mut key = entry.program_key();
    if let Some(command) = entry.word(key) {
        if command.text.trim().is_empty() {
            return Err("its command is empty");
        }
        match entry.value.get("args") {
            None => words.push(entry.new_word("--was=no-args")),
            Some(Value::Null) => words.push(entry.new_word("--was=null-args")),
            Some(_) => {}
        }
        words.extend([entry.new_word("--"), command]);
    } else if entry.value.get(key).is_some() {
        return Err("its command is not a text");
    } else {
        key = as_command(entry, &mut words)?;
    }
    entry.set(key, &entry.new_word(&wrapping.program));
    entry.prepend_args(&words, key);
    Ok(())
}

/// Turns a remote entry into a local one, adds the guard's flags for it to `words`, and returns the key that
/// becomes its command. Headers become variables, which keeps them out of the process list and lets the
/// client fill them in as before.
fn as_command(entry: &mut Entry, words: &mut Vec<Word>) -> Result<&'static str, &'static str> {
    let old = entry.value.clone();
    let remote = URL_KEYS.iter().find_map(|key| Some((*key, entry.word(key)?)));
    let (url_key, address) = remote.ok_or("the client starts it by itself")?;
    let header_key = HEADER_KEYS.iter().find(|key| old[key].is_object());
    let headers: Vec<&String> =
        header_key.and_then(|key| old[key].as_object()).into_iter().flat_map(|it| it.keys()).collect();
    let is_key = |name: &str| ["auth", "key", "token"].iter().any(|word| name.contains(word));
    let has_key = headers.iter().any(|name| is_key(&name.to_lowercase()));
    if !has_key && !url::is_all_loopback(&address.text) || old.get("oauth").or(old.get("auth")).is_some() {
        return Err("it may need OAuth, which the guard cannot do for the client");
    }
    // A query or a password would show in the process list.
    let may_hold_secret =
        address.text.contains('?') || address.text.split('/').nth(2).is_some_and(|host| host.contains('@'));
    if SPECIAL_KEYS.iter().any(|key| old.get(key).is_some()) || may_hold_secret {
        return Err("its entry has settings that cannot be carried over. \
             To guard it, see `toolcanary guard --url URL --listen PORT`");
    }
    words.extend([entry.with_prefix("--url=", &address), entry.new_word(&format!("--was={url_key}"))]);
    entry.rename(url_key, "command");
    if let Some(key) = header_key {
        words.extend(headers.iter().map(|name| entry.new_word(&format!("--header-env={name}"))));
        words.push(entry.new_word(&format!("--was={key}")));
        entry.rename(key, "env");
    }
    if let Some(kind) = entry.word("type") {
        words.push(entry.with_prefix("--was=type:", &kind));
        entry.set("type", &entry.new_word("stdio"));
    }
    Ok(url_key)
}

/// The guard's own words among the `args`: those before the server's command.
fn own_words(entry: &Entry) -> Result<Vec<Word>, &'static str> {
    let words: Vec<Word> = entry.args().into_iter().take_while(|word| word.text != "--").collect();
    if words.first().is_some_and(|word| word.text == "guard") { Ok(words) } else { Err(NOT_OURS) }
}

/// Brings an entry that is wrapped already up to date: its binary, its folders, and what was asked for.
fn adjust(entry: &mut Entry, wrapping: &Wrapping) -> Result<(), &'static str> {
    let before = own_words(entry)?;
    let mut words = before.clone();
    let watches = words.iter().any(|word| word.text == "--watch");
    match wrapping.enforces {
        Some(true) => words.retain(|word| word.text != "--watch"),
        Some(false) if !watches => words.insert(1, entry.new_word("--watch")),
        _ => {}
    }
    for (flag, value) in wrapping.places().into_iter().rev() {
        let old = words.iter().position(|word| word.text.split('=').next() == Some(flag));
        let old = old.map_or(1..1, |at| at..words.len().min(at + 1 + usize::from(words[at].text == flag)));
        let new = value.map(|value| entry.new_word(&format!("{flag}={value}")));
        words.splice(old, new);
    }
    if !words.iter().map(|word| &word.text).eq(before.iter().map(|word| &word.text)) {
        entry.replace_args(before.len(), &words);
    }
    let key = entry.program_key();
    if entry.value[key] != wrapping.program {
        entry.set(key, &entry.new_word(&wrapping.program));
    }
    Ok(())
}

fn unwrap(entry: &mut Entry) -> Result<(), &'static str> {
    let all = entry.args();
    let ours = own_words(entry)?;
    let key = entry.program_key();
    let was = |what: &str| ours.iter().any(|word| word.text.strip_prefix("--was=") == Some(what));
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
        entry.rename("env", key);
    }
    if let Some(kind) = kind {
        entry.set("type", &kind);
    }
    Ok(())
}
