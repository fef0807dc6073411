//! A rule about a tool and its arguments.

use std::path::Path;

use globset::{Glob, GlobMatcher};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use toolcanary_contract::Expression;

use crate::decision::{Decision, Level};
use crate::values::hazard::Hazard;
use crate::values::{leaves, path, texts_at, url};

#[derive(Debug, Deserialize)]
#[serde(try_from = "Written")]
pub(super) struct Rule {
    server: Option<GlobMatcher>,
    tools: Vec<GlobMatcher>,
    matches: Option<Regex>,
    unless_matches: Option<Regex>,
    written: Written,
}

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
        let glob =
            |text: &String| Glob::new(text).map(|it| it.compile_matcher()).map_err(|error| error.to_string());
        let regex = |text: &Option<String>| {
            text.as_deref().map(Regex::new).transpose().map_err(|error| error.to_string())
        };
        let is_about_places = [&written.inside, &written.outside, &written.hosts, &written.unless_hosts]
            .iter()
            .any(|it| it.is_some());
        if written.argument.0.is_empty() && (is_about_places || written.unless_matches.is_some()) {
            return Err("this rule needs an `argument`, such as \"/path\"".to_owned());
        }
        written.argument.0.iter_mut().filter(|it| !it.starts_with('/')).for_each(|it| it.insert(0, '/'));
        Ok(Self {
            server: written.server.as_ref().map(glob).transpose()?,
            tools: written.tool.0.iter().map(glob).collect::<Result<_, _>>()?,
            matches: regex(&written.matches)?,
            unless_matches: regex(&written.unless_matches)?,
            written,
        })
    }
}

impl Rule {
    /// `None` if it does not apply. Relative paths start from `folder`.
    pub fn judge(&self, server: &str, tool: &str, arguments: &Value, folder: &Path) -> Option<Decision> {
        let Written { decision, reason, argument, when, .. } = &self.written;
        let is_named = self.tools.is_empty()
            || self
                .tools
                .iter()
                .any(|it| it.is_match(tool) || it.glob().glob() == tool && !tool.contains('\\'));
        if !is_named || self.server.as_ref().is_some_and(|it| !it.is_match(server)) {
            return None;
        }
        let mut why = format!("the policy has a rule for {tool}");
        if !argument.0.is_empty() || self.matches.is_some() || !self.written.looks_like.is_empty() {
            let named = argument.0.iter().flat_map(|pointer| {
                texts_at(arguments, pointer).into_iter().map(move |text| (pointer.as_str(), text))
            });
            let unnamed = argument
                .0
                .is_empty()
                .then(|| leaves(arguments))
                .into_iter()
                .flatten()
                .map(|leaf| ("an argument", leaf.text));
            let mut verdicts = named
                .chain(unnamed)
                .map(|(name, text)| self.holds_for(&text, folder).map(|phrase| format!("{name} {phrase}")));
            // One bad value is enough to stop a call, and every value must be good to let it through.
            why = if *decision == Level::Allow {
                verdicts.collect::<Option<Vec<_>>>()?.pop()?
            } else {
                verdicts.find_map(|it| it)?
            };
        }
        match when.as_ref().map(|when| when.holds(&json!({"args": arguments}))) {
            Some(Ok(false)) => None,
            Some(Err(_)) if *decision == Level::Allow => None,
            Some(Err(error)) => Some(Decision::new(
                *decision,
                "rule",
                format!(
                    "a rule's `when` could not be decided ({error}). Guard optional arguments with has()"
                ),
            )),
            _ => Some(Decision::new(
                *decision,
                "rule",
                reason.as_ref().map_or_else(|| why.clone(), |reason| format!("{why} ({reason})")),
            )),
        }
    }

    /// What is so about the value, if every condition holds.
    fn holds_for(&self, text: &str, folder: &Path) -> Option<String> {
        let written = &self.written;
        // Where readings of a value differ, the doubt counts against the call.
        let by_readings = |readings: Vec<bool>| {
            if written.decision == Level::Allow {
                !readings.contains(&false)
            } else {
                readings.contains(&true)
            }
        };
        let mut phrases = Vec::new();
        for (list, is_wanted, word) in
            [(&written.inside, true, "inside"), (&written.outside, false, "outside")]
        {
            let Some(OneOrMore(list)) = list else { continue };
            let folders: Vec<_> =
                list.iter().map(|it| path::resolved(&folder.join(path::expanded(it)))).collect();
            let readings = path::places(text, folder)
                .into_iter()
                .map(|place| folders.iter().any(|it| place.starts_with(it)) == is_wanted);
            phrases
                .push(by_readings(readings.collect()).then(|| format!("leads {word} {}", list.join(", ")))?);
        }
        for (list, is_wanted, word) in
            [(&written.hosts, true, "among"), (&written.unless_hosts, false, "other than")]
        {
            let Some(OneOrMore(list)) = list else { continue };
            // One text may hold several addresses.
            let hosts = text
                .split([',', ';', ' '])
                .filter(|part| part.contains('@'))
                .chain([text])
                .flat_map(url::hosts);
            let readings = hosts.map(|host| url::is_among(&host, list) == is_wanted);
            phrases.push(
                by_readings(readings.collect())
                    .then(|| format!("names a host {word} {}", list.join(", ")))?,
            );
        }
        for (regex, is_wanted, words) in
            [(&self.matches, true, "matches"), (&self.unless_matches, false, "does not match")]
        {
            if let Some(regex) = regex {
                phrases.push((regex.is_match(text) == is_wanted).then(|| format!("{words} {regex}"))?);
            }
        }
        if !written.looks_like.is_empty() {
            phrases.push(written.looks_like.iter().find(|hazard| hazard.is_in(text))?.phrase().to_owned());
        }
        Some(if phrases.is_empty() { "is given".to_owned() } else { phrases.join(" and ") })
    }
}
