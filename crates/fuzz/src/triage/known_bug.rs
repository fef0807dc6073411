//! Known bugs, whose variants a run looks for.

use serde_json::Value;
use toolcanary_report::Finding;
use toolcanary_text::{pattern, shorten};

use super::proof::Proof;
use crate::checks::{self, CHECKS, Check};
use crate::generate::Family;
use crate::search::WorkingPayload;

/// Room for the heart of an advisory, in a question that must hold the tools too.
const MAX_ACCOUNT_CHARS: usize = 4000;

/// A saved finding or a published advisory.
#[derive(Clone, Debug)]
pub struct KnownBug {
    pub(crate) name: String,
    /// What a model is told of it.
    pub(crate) account: String,
    /// The ids of the checks that it is about.
    checks: Vec<&'static str>,
    pub(crate) proof: Option<Proof>,
}

impl KnownBug {
    /// The proof must be [well formed](Proof::is_well_formed).
    pub fn from_finding(finding: &Finding, proof: Proof) -> Self {
        let Finding { id, check, tool, argument, message, .. } = finding;
        let (calls, seen) = (serde_json::json!(finding.calls), finding.effects.join("\n"));
        let line = finding.source.as_ref().map_or("", |source| &source.text);
        let account = format!("{check} in {tool} {argument}. {message}\nCalls: {calls}\n{seen}\n{line}");
        Self {
            name: id.clone(),
            account: shorten(account.trim(), MAX_ACCOUNT_CHARS),
            checks: checks::find(check).into_iter().map(|check| check.info.id).collect(),
            proof: Some(proof),
        }
    }

    /// Prose, or JSON as OSV, GitHub and the CVE list give it. `None` if it has no words.
    pub fn from_advisory(name: &str, text: &str) -> Option<Self> {
        let prose = match serde_json::from_str(text) {
            Ok(json) => prose_in(&json).join("\n"),
            Err(_) => text.to_owned(),
        };
        let words = prose.to_lowercase().replace(|it: char| it.is_whitespace() || it == '-', " ");
        let weaknesses: Vec<u32> =
            pattern!(r"(?i)CWE-(\d+)").captures_iter(text).filter_map(|it| it[1].parse().ok()).collect();
        let named = CHECKS.iter().filter(|Check { info, other_names, .. }| {
            info.cwe.iter().any(|it| weaknesses.contains(it))
                || words.contains(&info.id.replace('-', " "))
                || other_names.iter().any(|name| words.contains(name))
        });
        let checks = named.map(|check| check.info.id).collect();
        let account = shorten(prose.trim(), MAX_ACCOUNT_CHARS);
        (!account.is_empty()).then(|| Self { name: name.to_owned(), account, checks, proof: None })
    }

    /// The families of probes that look for it.
    pub(crate) fn families(&self) -> impl Iterator<Item = &'static Family> {
        self.checks.iter().filter_map(|id| checks::find(id)).flat_map(Check::aimed_families)
    }

    pub(crate) fn payload(&self) -> Option<WorkingPayload> {
        self.proof.as_ref().and_then(|proof| WorkingPayload::of(&proof.input, &proof.contract))
    }

    /// Whether nothing follows from it by rule.
    pub fn needs_a_model(&self) -> bool {
        self.families().next().is_none()
            && self.proof.as_ref().is_none_or(|proof| proof.input.probe.is_none())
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
        let families = |text: &str| {
            KnownBug::from_advisory("a", text).map(|bug| bug.families().map(|it| it.name).collect::<Vec<_>>())
        };
        assert_eq!(families("OS Command\nInjection in the export tool").unwrap(), ["shell"]);
        let osv = r#"{"summary": "A flaw", "database_specific": {"cwe_ids": ["CWE-918"]}}"#;
        assert_eq!(families(osv).unwrap(), ["url", "detour"]);
        assert!(families("It is slow.").unwrap().is_empty());
        assert!(families(" \n").is_none() && families("{}").is_none());
    }
}
