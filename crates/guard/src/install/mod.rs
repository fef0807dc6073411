//! Puts the guard into a client's config, and takes it out again. Each entry is edited in place and carries
//! all that undoes it, so comments and later edits stay.

mod entry;
mod hooks;
mod json_text;
mod keys;
mod locate;
mod servers;
mod trust;

use std::collections::HashSet;
use std::path::Path;

use toolcanary_scan::{Server, Syntax};
use toolcanary_text::{Editable, printable};

use self::entry::Entry;
pub use self::hooks::{HookFile, InstalledHook};
use self::servers::{adjust, unwrap, wrap};
pub use self::trust::TrustFile;
use crate::error::Error;

const DAMAGED: &str = "its encoding is damaged, so it cannot be edited";
const WOULD_BREAK: &str = "it is unchanged, since the edit would break its layout";

/// The guard's command line, as it is put into each entry.
#[derive(Clone, Debug, Default)]
pub struct Wrapping {
    /// The path or the name of this program. `None` leaves that of a wrapped entry as it is.
    pub program: Option<String>,
    /// `None` has a new entry watch, and leaves one that is wrapped already as it is.
    pub enforces: Option<bool>,
    /// An absolute path.
    pub policy: Option<String>,
    /// The user's home, for a guard whose client hides it. `None` leaves an entry's folders as they are.
    pub home: Option<String>,
    /// With `home`: what `XDG_CONFIG_HOME` names.
    pub config_home: Option<String>,
    /// The file is for other people too, so the folders that an entry names are taken out.
    pub is_shared: bool,
    /// The remote servers that the guard can reach without the client's help, by their URLs.
    pub signed_in: Vec<String>,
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
    let guarded: Vec<_> = servers.iter().copied().filter(|server| server.inventory().guarded).collect();
    rewire(file, content, &guarded, &|entry, _| unwrap(entry))
}

/// An error says why the entry is left alone.
type Change<'a> = &'a dyn Fn(&mut Entry, &Server) -> Result<(), String>;

fn rewire(file: &Path, content: &[u8], servers: &[&Server], change: Change) -> Result<Rewired, Error> {
    let problem = |why: &str| Error::Input(format!("{}: {why}", printable(&file.to_string_lossy())));
    if Syntax::of(file) == Syntax::Yaml {
        let why = "YAML is not edited. To guard a server, put `toolcanary guard --` before its command.";
        let warnings = Vec::from_iter((!servers.is_empty()).then(|| why.to_owned()));
        return Ok(Rewired { content: content.to_owned(), changed: Vec::new(), warnings });
    }
    let original = Editable::open(content).ok_or_else(|| problem(DAMAGED))?;
    let pointers = servers.iter().map(|server| server.entry.as_str()).collect();
    let mut entries =
        locate::entries(file, &original.text, &original, &pointers).map_err(|why| problem(&why))?;
    let mut rewired = Rewired::default();
    let mut edits = Vec::new();
    for server in servers {
        let entry = entries.remove(&server.entry).ok_or_else(|| "its entry cannot be edited".to_owned());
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
    let edited = edited.ok_or_else(|| problem(WOULD_BREAK))?;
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
        if self.home.is_some() || self.is_shared {
            places.extend([("--home", self.home.as_ref()), ("--config-home", self.config_home.as_ref())]);
        }
        places
    }

    /// Brings the guard's own words up to date with its mode and its places. Its flags start at `first`.
    fn adjust<W: AsRef<str>>(&self, words: &mut Vec<W>, first: usize, new_word: impl Fn(&str) -> W) {
        let watches = words.iter().any(|word| word.as_ref() == "--watch");
        match self.enforces {
            Some(true) => words.retain(|word| word.as_ref() != "--watch"),
            Some(false) if !watches => words.insert(first, new_word("--watch")),
            _ => {}
        }
        let end_of_mode =
            first + usize::from(words.get(first).is_some_and(|word| word.as_ref() == "--watch"));
        for (flag, value) in self.places().into_iter().rev() {
            let old = words.iter().position(|word| word.as_ref().split('=').next() == Some(flag));
            let end = |at: usize| words.len().min(at + 1 + usize::from(words[at].as_ref() == flag));
            let old = old.map_or(end_of_mode..end_of_mode, |at| at..end(at));
            words.splice(old, value.map(|value| new_word(&format!("{flag}={value}"))));
        }
    }
}
