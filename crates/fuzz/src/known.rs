//! Known bugs, whose variants a run looks for.

use serde_json::Value;
use toolcanary_report::Finding;
use toolcanary_text::{pattern, shorten};

use crate::checks::all_checks;
use crate::input::Family;
use crate::probes::families_of;
use crate::proof::Proof;

const LONGEST_ACCOUNT: usize = 4000;
/// What advisories call the flaws whose checks have other names.
const OTHER_NAMES: &[(&str, &str)] = &[
    ("traversal", "path-escape"),
    ("arbitrary file", "path-escape"),
    ("command injection", "shell-injection"),
    ("option injection", "argument-injection"),
    ("flag injection", "argument-injection"),
    ("request forgery", "ssrf"),
    ("symlink", "symlink-escape"),
    ("symbolic link", "symlink-escape"),
    ("zip slip", "archive-escape"),
    ("external entit", "xxe"),
    ("deserializ", "unsafe-deserialization"),
];

#[derive(Clone, Debug)]
pub struct KnownBug {
    pub(crate) name: String,
    pub(crate) account: String,
    pub(crate) families: Vec<Family>,
    pub(crate) proof: Option<Proof>,
}

impl KnownBug {
    /// The proof must be [well formed](Proof::is_well_formed).
    pub fn from_finding(finding: &Finding, proof: Proof) -> Self {
        let Finding { id, check, tool, argument, message, .. } = finding;
        let (calls, seen) = (serde_json::json!(finding.calls), finding.effects.join("\n"));
        let line = finding.source.as_ref().map_or("", |source| &source.text);
        let account = format!("{check} in {tool} {argument}. {message}\nCalls: {calls}\n{seen}\n{line}");
        let (account, families) = (shorten(account.trim(), LONGEST_ACCOUNT), families_of(check).to_vec());
        Self { name: id.clone(), account, families, proof: Some(proof) }
    }

    /// Prose, or JSON as OSV, GitHub and the CVE list give it. `None` if it has no words.
    pub fn from_advisory(name: &str, text: &str) -> Option<Self> {
        let prose =
            serde_json::from_str(text).map_or_else(|_| text.to_owned(), |json| prose_in(&json).join("\n"));
        let words = prose
            .to_lowercase()
            .split(|it: char| it.is_whitespace() || it == '-')
            .collect::<Vec<_>>()
            .join(" ");
        let weaknesses: Vec<u32> =
            pattern!(r"(?i)CWE-(\d+)").captures_iter(text).filter_map(|it| it[1].parse().ok()).collect();
        let named = all_checks().filter(|check| {
            check.cwe.iter().any(|it| weaknesses.contains(it))
                || words.contains(&check.id.replace('-', " "))
                || OTHER_NAMES.iter().any(|(other, id)| *id == check.id && words.contains(other))
        });
        let families = named.flat_map(|check| families_of(check.id)).copied().collect();
        let account = shorten(prose.trim(), LONGEST_ACCOUNT);
        (!account.is_empty()).then(|| Self { name: name.to_owned(), account, families, proof: None })
    }

    /// Whether nothing follows from it by rule.
    pub fn needs_a_model(&self) -> bool {
        self.families.is_empty() && self.proof.as_ref().is_none_or(|proof| proof.input.probe.is_none())
    }
}

fn prose_in(value: &Value) -> Vec<&str> {
    let is_prose = |key: &str| ["title", "summary", "details", "description", "value"].contains(&key);
    match value {
        Value::Array(items) => items.iter().flat_map(prose_in).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, field)| {
                field.as_str().filter(|_| is_prose(key)).into_iter().chain(prose_in(field))
            })
            .collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_advisory_names_its_flaw_in_words_or_by_number() {
        let families = |text: &str| KnownBug::from_advisory("a", text).map(|bug| bug.families);
        assert_eq!(families("OS Command\nInjection in the export tool").unwrap(), [Family::Shell]);
        let osv = r#"{"summary": "A flaw", "database_specific": {"cwe_ids": ["CWE-918"]}}"#;
        assert_eq!(families(osv).unwrap(), [Family::Url]);
        assert_eq!(families("It is slow.").unwrap(), []);
        assert!(families(" \n").is_none() && families("{}").is_none());
    }
}
