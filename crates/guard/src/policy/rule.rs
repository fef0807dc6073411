//! A rule about a tool and its arguments.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use toolcanary_contract::Expression;

use super::decision::{Cause, Decision, Level};
use super::names::Names;
use crate::values::hazard::Hazard;
use crate::values::{leaves, path, texts_at, url};

/// A `[[rule]]`, with its patterns compiled.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Written")]
pub(super) struct Rule {
    names: Names,
    matches: Option<Regex>,
    unless_matches: Option<Regex>,
    written: Written,
}

/// The keys of a rule, as the file has them.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Written {
    decision: Level,
    reason: Option<String>,
    server: Option<String>,
    #[serde(default)]
    tool: OneOrMore,
    #[serde(default)]
    argument: OneOrMore,
    inside: Option<OneOrMore>,
    outside: Option<OneOrMore>,
    hosts: Option<OneOrMore>,
    unless_hosts: Option<OneOrMore>,
    matches: Option<String>,
    unless_matches: Option<String>,
    #[serde(default)]
    looks_like: Vec<Hazard>,
    when: Option<Expression>,
}

/// A list of texts, where one text may stand alone.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
struct OneOrMore(Vec<String>);

impl TryFrom<toml::Value> for OneOrMore {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let texts: Option<_> = items.iter().map(|item| item.as_str().map(str::to_owned)).collect();
        texts.map(Self).ok_or("expected a text, or a list of texts")
    }
}

impl TryFrom<Written> for Rule {
    type Error = String;

    fn try_from(mut written: Written) -> Result<Self, String> {
        let regex = |text: &Option<String>| {
            text.as_deref().map(Regex::new).transpose().map_err(|error| error.to_string())
        };
        let places = [&written.inside, &written.outside, &written.hosts, &written.unless_hosts];
        let is_about_places = places.iter().any(|it| it.is_some());
        if written.argument.0.is_empty() && (is_about_places || written.unless_matches.is_some()) {
            return Err("this rule needs an `argument`, such as \"/path\"".to_owned());
        }
        for pointer in written.argument.0.iter_mut().filter(|it| !it.starts_with('/')) {
            pointer.insert(0, '/');
        }
        Ok(Self {
            names: Names::new(written.server.as_deref(), &written.tool.0)?,
            matches: regex(&written.matches)?,
            unless_matches: regex(&written.unless_matches)?,
            written,
        })
    }
}

/// Where the texts lead that `inside` and `outside` compare, for one call.
#[derive(Default)]
pub(crate) struct RulePaths {
    /// Every place that a value of the call might name.
    values: HashMap<String, Vec<PathBuf>>,
    /// The folders that the rules list.
    folders: HashMap<String, PathBuf>,
}

impl Rule {
    /// Whether it is about this tool of this server. `default` is that of its file.
    pub fn names(&self, server: &str, tool: &str, default: Level) -> bool {
        let permits = self.written.decision < default;
        if permits { self.names.include(server, tool) } else { self.names.may_include(server, tool) }
    }

    pub fn decision(&self) -> Level {
        self.written.decision
    }

    /// Whether these arguments, or with `None` any, have a part in whether it applies.
    pub fn depends_on(&self, names: Option<&[String]>) -> bool {
        let Written { argument: OneOrMore(pointers), when, looks_like, .. } = &self.written;
        let is_among = |pointer: &String| {
            let first = pointer.split('/').nth(1).unwrap_or_default();
            // An escape could hide any name.
            first == "*"
                || first.contains('~')
                || names.is_none_or(|names| names.iter().any(|it| it == first))
        };
        when.is_some()
            || pointers.iter().any(is_among)
            || pointers.is_empty() && (self.matches.is_some() || !looks_like.is_empty())
    }

    /// Why it can never change a decision. `default` is that of its file.
    pub fn idleness(&self, default: Level) -> Option<String> {
        let Written { decision, inside, outside, hosts, unless_hosts, matches, unless_matches, .. } =
            &self.written;
        let is_empty = |list: &Option<OneOrMore>| list.as_ref().is_some_and(|it| it.0.is_empty());
        let cancel = |one: &Option<OneOrMore>, other: &Option<OneOrMore>| {
            one.as_ref()
                .zip(other.as_ref())
                .is_some_and(|(one, other)| one.0.iter().all(|it| other.0.contains(it)))
        };
        let mut patterns = [hosts, unless_hosts].into_iter().flatten().flat_map(|it| &it.0);
        if *decision == Level::Allow && default == Level::Allow {
            let remedy = "An `allow` lifts no protection and no other rule: use `skip` under [tools.NAME], or have your \
                          answer remembered. To allow only what the rule names, set `default` to \"ask\" or \"deny\".";
            Some(format!("it allows what `default` allows already. {remedy}"))
        } else if is_empty(inside) || is_empty(hosts) {
            Some("no value is among an empty `inside` or `hosts`.".to_owned())
        } else if cancel(inside, outside)
            || cancel(hosts, unless_hosts)
            || matches.is_some() && matches == unless_matches
        {
            Some("two of its conditions rule each other out.".to_owned())
        } else {
            let pattern = patterns.find(|it| it.strip_prefix("*.").unwrap_or(it).contains('*'))?;
            Some(format!(
                "no host is called {pattern:?}. A star stands only at the start, as in \"*.site.test\"."
            ))
        }
    }

    /// The values that it is about, each with what a reason calls it.
    fn values<'a>(&'a self, arguments: &'a Value) -> Vec<(&'a str, Cow<'a, str>)> {
        let pointers = &self.written.argument.0;
        if pointers.is_empty() {
            return leaves(arguments).into_iter().map(|leaf| ("an argument", leaf.text)).collect();
        }
        let at =
            |pointer: &'a String| texts_at(arguments, pointer).into_iter().map(|text| (&**pointer, text));
        pointers.iter().flat_map(at).collect()
    }

    pub fn resolve_paths(&self, arguments: &Value, base: &Path, paths: &mut RulePaths) {
        for OneOrMore(folders) in [&self.written.inside, &self.written.outside].into_iter().flatten() {
            for folder in folders {
                paths.folders.insert(folder.clone(), path::resolved(&base.join(path::expanded(folder))));
            }
            for (_, text) in self.values(arguments) {
                paths.values.entry(text.into_owned()).or_insert_with_key(|text| path::places(text, base));
            }
        }
    }

    /// What it says of a call that it [`names`](Self::names). `None` if one of its conditions does not hold.
    pub fn judge(&self, tool: &str, arguments: &Value, paths: &RulePaths) -> Option<Decision> {
        let Written { decision, reason, argument, when, looks_like, .. } = &self.written;
        let mut why = format!("the policy has a rule for {tool}");
        if !argument.0.is_empty() || self.matches.is_some() || !looks_like.is_empty() {
            let values = self.values(arguments).into_iter();
            let mut phrases =
                values.map(|(name, text)| Some(format!("{name} {}", self.holds_for(&text, paths)?)));
            // One bad value is enough to stop a call, and every value must be good to let it through.
            why = match decision {
                Level::Allow => phrases.collect::<Option<Vec<_>>>()?.pop()?,
                _ => phrases.find_map(|it| it)?,
            };
        }
        let why = match (when.as_ref().map(|when| when.holds(&json!({"args": arguments}))), reason) {
            (Some(Ok(false)), _) => return None,
            (Some(Err(_)), _) if *decision == Level::Allow => return None,
            (Some(Err(error)), _) => {
                format!("a rule's `when` could not be decided ({error}). Guard optional arguments with has()")
            }
            (_, Some(reason)) => format!("{why} ({reason})"),
            (_, None) => why,
        };
        Some(Decision::new(*decision, Cause::Rule, why))
    }

    /// What is so about the value, if every condition holds.
    fn holds_for(&self, text: &str, paths: &RulePaths) -> Option<String> {
        let Written { decision, inside, outside, hosts, unless_hosts, looks_like, .. } = &self.written;
        // Where readings of a value differ, the doubt counts against the call.
        let holds = |readings: Vec<bool>| match decision {
            Level::Allow => !readings.contains(&false),
            _ => readings.contains(&true),
        };
        let mut phrases = Vec::new();
        for (list, is_wanted, word) in [(inside, true, "inside"), (outside, false, "outside")] {
            let Some(OneOrMore(list)) = list else { continue };
            let folders: Vec<_> = list.iter().filter_map(|folder| paths.folders.get(folder)).collect();
            let places = paths.values.get(text).into_iter().flatten();
            let readings = places.map(|place| folders.iter().any(|it| place.starts_with(it)) == is_wanted);
            if !holds(readings.collect()) {
                return None;
            }
            phrases.push(format!("leads {word} {}", list.join(", ")));
        }
        for (list, is_wanted, word) in [(hosts, true, "among"), (unless_hosts, false, "other than")] {
            let Some(OneOrMore(list)) = list else { continue };
            // One text may hold several addresses.
            let addresses = text.split([',', ';', ' ']).filter(|part| part.contains('@')).chain([text]);
            let readings = addresses.flat_map(url::hosts).map(|it| url::is_among(&it, list) == is_wanted);
            if !holds(readings.collect()) {
                return None;
            }
            phrases.push(format!("names a host {word} {}", list.join(", ")));
        }
        for (regex, is_wanted, words) in
            [(&self.matches, true, "matches"), (&self.unless_matches, false, "does not match")]
        {
            let Some(regex) = regex else { continue };
            if regex.is_match(text) != is_wanted {
                return None;
            }
            phrases.push(format!("{words} {regex}"));
        }
        if !looks_like.is_empty() {
            phrases.push(looks_like.iter().find(|hazard| hazard.is_in(text))?.phrase().to_owned());
        }
        Some(if phrases.is_empty() { "is given".to_owned() } else { phrases.join(" and ") })
    }
}
