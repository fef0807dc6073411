//! Puts the guard into a client's config, and takes it out again. Each entry is edited in place and carries all that
//! undoes it, so comments and later edits stay.

mod entry;
mod json;

use std::path::Path;

use serde_json::Value;
use toolcanary_scan::Server;
use toolcanary_text::Editable;

use self::entry::{Config, Entry};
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

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Wrapping {
    /// The path of this program.
    pub program: String,
    pub enforces: bool,
    /// An absolute path.
    pub policy: Option<String>,
}

#[derive(Debug, Default)]
#[non_exhaustive]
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
        if server.inventory().guarded {
            Ok(adjust(entry, wrapping))
        } else {
            wrap(entry, &server.name, wrapping).map(|()| true)
        }
    })
}

pub fn unwrap_servers(file: &Path, content: &[u8], servers: &[&Server]) -> Result<Rewired, Error> {
    rewire(file, content, servers, &|entry, server| {
        if server.inventory().guarded { unwrap(entry).map(|()| true) } else { Ok(false) }
    })
}

/// It says whether it changed the entry, or why it could not.
type Edit<'a> = &'a dyn Fn(&mut dyn Entry, &Server) -> Result<bool, &'static str>;

fn rewire(file: &Path, content: &[u8], servers: &[&Server], edit: Edit) -> Result<Rewired, Error> {
    let original = Editable::open(content).ok_or_else(|| {
        Error::Input(format!("{}: its encoding is damaged, so it cannot be edited", file.display()))
    })?;
    let text = &original.text;
    let mut config =
        Config::parse(file, text).map_err(|why| Error::Input(format!("{}: {why}", file.display())))?;
    let mut rewired = Rewired::default();
    for server in servers {
        match config
            .entry(&server.entry)
            .ok_or("its entry cannot be edited")
            .and_then(|mut entry| edit(&mut *entry, server))
        {
            Ok(has_changed) => rewired.changed.extend(has_changed.then(|| server.name.clone())),
            Err(why) => rewired.warnings.push(format!("{} is left alone, because {why}.", server.name)),
        }
    }
    let mut edited = config.to_text();
    if text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count() {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    rewired.content = original.encode(&edited);
    Ok(rewired)
}

fn words(value: &Value) -> Vec<String> {
    value.as_array().into_iter().flatten().map(|word| word.as_str().unwrap_or_default().to_owned()).collect()
}

fn wrap(entry: &mut dyn Entry, name: &str, wrapping: &Wrapping) -> Result<(), &'static str> {
    let (old, key) = (entry.value(), entry.program_key());
    let mut ours = vec!["guard".to_owned()];
    ours.extend((!wrapping.enforces).then(|| "--watch".to_owned()));
    ours.extend(
        wrapping.policy.iter().map(|policy| format!("--policy={policy}")).chain([format!("--name={name}")]),
    );
    match &old[key] {
        Value::String(command) => {
            ours.extend(old["args"].is_null().then(|| "--was=no-args".to_owned()));
            ours.extend(["--".to_owned(), command.clone()]);
        }
        Value::Null => ours.extend(as_command(entry, &old)?),
        _ => return Err("its command is not a text"),
    }
    entry.set_text(key, &wrapping.program);
    entry.splice_args(0, 0, &ours);
    Ok(())
}

/// Turns a remote entry into a local one, and returns the guard's flags for it. Headers become variables, which
/// keeps them out of the process list and lets the client fill them in as before.
fn as_command(entry: &mut dyn Entry, old: &Value) -> Result<Vec<String>, &'static str> {
    let (url_key, address) = URL_KEYS
        .iter()
        .find_map(|key| Some((*key, old[key].as_str()?)))
        .ok_or("the client starts it by itself")?;
    let header_key = HEADER_KEYS.iter().find(|key| old[key].is_object());
    let headers: Vec<&String> =
        header_key.and_then(|key| old[key].as_object()).into_iter().flat_map(|it| it.keys()).collect();
    let has_key = headers
        .iter()
        .any(|name| ["auth", "key", "token"].iter().any(|word| name.to_lowercase().contains(word)));
    if !has_key && !url::hosts(address).iter().all(|host| url::is_loopback(host))
        || old.get("oauth").or(old.get("auth")).is_some()
    {
        return Err("it may need OAuth, which the guard cannot do for the client");
    }
    if SPECIAL_KEYS.iter().any(|key| old.get(key).is_some()) || address.contains('?') {
        return Err(
            "its entry has settings that cannot be carried over. To guard it, see `toolcanary guard --url URL --listen PORT`",
        );
    }
    let mut flags = vec![format!("--url={address}"), format!("--was={url_key}")];
    entry.rename(url_key, "command");
    if let Some(key) = header_key {
        flags.extend(
            headers.iter().map(|name| format!("--header-env={name}")).chain([format!("--was={key}")]),
        );
        entry.rename(key, "env");
    }
    if let Some(kind) = old["type"].as_str() {
        flags.push(format!("--was=type:{kind}"));
        entry.set_text("type", "stdio");
    }
    Ok(flags)
}

fn own_words(entry: &dyn Entry) -> Vec<String> {
    words(&entry.value()["args"]).into_iter().take_while(|word| word != "--").collect()
}

/// Changes only what was asked for, in an entry that is wrapped already.
fn adjust(entry: &mut dyn Entry, wrapping: &Wrapping) -> bool {
    let before = own_words(entry);
    if before.first().is_none_or(|word| word != "guard") {
        return false;
    }
    if let Some(policy) = &wrapping.policy {
        let old = before.iter().position(|word| word.starts_with("--policy"));
        entry.splice_args(
            old.unwrap_or(1),
            old.map_or(0, |at| 1 + usize::from(before[at] == "--policy")),
            &[format!("--policy={policy}")],
        );
    }
    if let Some(at) = own_words(entry).iter().position(|word| word == "--watch").filter(|_| wrapping.enforces)
    {
        entry.splice_args(at, 1, &[]);
    }
    own_words(entry) != before
}

fn unwrap(entry: &mut dyn Entry) -> Result<(), &'static str> {
    let (all, ours, key) = (words(&entry.value()["args"]), own_words(entry), entry.program_key());
    let was: Vec<&str> = ours.iter().filter_map(|word| word.strip_prefix("--was=")).collect();
    let address = ours.iter().find_map(|word| word.strip_prefix("--url="));
    match (all.get(ours.len() + 1), address.zip(URL_KEYS.iter().find(|key| was.contains(key)))) {
        (Some(command), _) if ours.first().is_some_and(|word| word == "guard") => {
            entry.set_text(key, command);
            entry.splice_args(0, ours.len() + 2, &[]);
            if all.len() == ours.len() + 2 && was.contains(&"no-args") {
                entry.remove("args");
            }
        }
        (None, Some((address, url_key))) => {
            entry.set_text("command", address);
            entry.rename("command", url_key);
            entry.remove("args");
            HEADER_KEYS.iter().filter(|key| was.contains(key)).for_each(|key| entry.rename("env", key));
            was.iter()
                .filter_map(|it| it.strip_prefix("type:"))
                .for_each(|kind| entry.set_text("type", kind));
        }
        _ => return Err("it was not wrapped by `guard install`"),
    }
    Ok(())
}
