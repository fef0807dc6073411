//! Findings that a user has ruled out, each for a reason.

use serde::Deserialize;

use crate::finding::{Finding, FindingStatus};
use crate::report::Report;
use crate::scope::Scope;

/// A `[[suppress]]` table of the settings. It applies to the findings that match every part that is given.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Written")]
pub struct Suppression {
    pub id: Option<String>,
    pub check: Option<String>,
    pub tool: Option<String>,
    pub server: Option<String>,
    pub verb: Option<String>,
    pub reason: String,
    /// The last day on which it applies, as `YYYY-MM-DD`.
    pub expires: Option<String>,
}

/// A suppression before it has been validated.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    id: Option<String>,
    check: Option<String>,
    tool: Option<String>,
    server: Option<String>,
    verb: Option<String>,
    reason: String,
    #[serde(default, deserialize_with = "date")]
    expires: Option<String>,
}

/// A TOML date without quotes arrives as a map with its text in it.
fn date<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    let text = value.as_object().and_then(|fields| fields.values().next()).unwrap_or(&value);
    Ok(Some(text.as_str().map_or_else(|| text.to_string(), str::to_owned)))
}

impl TryFrom<Written> for Suppression {
    /// Serde keeps only the message.
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { id, check, tool, server, verb, reason, expires } = written;
        if id.is_none() && (check.is_none() || tool.is_none() && server.is_none()) {
            return Err("a suppression needs an `id`, or a `check` with a `tool` or a `server`".to_owned());
        }
        if reason.trim().is_empty() {
            return Err("a suppression's `reason` must not be empty".to_owned());
        }
        if let Some(verb) = verb.as_ref().filter(|verb| !["fuzz", "scan"].contains(&verb.as_str())) {
            return Err(format!("`verb` must be \"fuzz\" or \"scan\", not {verb:?}"));
        }
        if let Some(date) = expires.as_ref().filter(|date| !is_date(date)) {
            return Err(format!("`expires` must be a date such as \"2030-01-31\", not {date:?}"));
        }
        Ok(Self { id, check, tool, server, verb, reason, expires })
    }
}

impl Suppression {
    fn matches(&self, finding: &Finding, target: &str) -> bool {
        let server = if finding.server.is_empty() { target } else { &finding.server };
        let fits = |wanted: &Option<String>, actual: &str| wanted.as_deref().is_none_or(|it| it == actual);
        fits(&self.id, &finding.id)
            && fits(&self.check, &finding.check)
            && fits(&self.tool, &finding.tool)
            && fits(&self.server, server)
    }

    fn name(&self) -> String {
        let parts = [&self.id, &self.check, &self.server, &self.tool];
        parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" ")
    }
}

/// Marks the findings that are ruled out, and warns of suppressions that have expired or match nothing.
///
/// `today` is `YYYY-MM-DD`.
pub fn suppress(report: &mut Report, suppressions: &[Suppression], today: &str) {
    let scope = Scope::of(report);
    let mut marks = Vec::new();
    let mut warnings = Vec::new();
    for rule in suppressions.iter().filter(|rule| rule.verb.as_ref().is_none_or(|it| *it == report.verb)) {
        let name = rule.name();
        if let Some(date) = rule.expires.as_deref().filter(|date| *date < today) {
            warnings.push(format!("The suppression of {name} expired on {date}, and no longer applies."));
            continue;
        }
        let before = marks.len();
        let findings = report.findings.iter().enumerate();
        marks.extend(findings.filter(|(_, it)| rule.matches(it, &report.target.name)).map(|it| (it.0, rule)));
        let was_looked_for = rule.check.as_ref().is_none_or(|check| scope.has_run(check))
            && scope.covers_place(rule.server.as_deref(), rule.tool.as_deref());
        if marks.len() == before && was_looked_for {
            let is_pinned = rule.verb.is_some() && rule.server.is_some();
            let or_else = if is_pinned { "" } else { ", or say which `verb` and `server` it is for" };
            warnings
                .push(format!("The suppression of {name} is stale: it matches nothing. Remove it{or_else}."));
        }
    }
    // The shards of a merged report may have said the same.
    warnings.retain(|warning| !report.warnings.contains(warning));
    report.warnings.append(&mut warnings);
    // In reverse, so that the first reason stands.
    for (index, rule) in marks.into_iter().rev() {
        let finding = &mut report.findings[index];
        finding.status = FindingStatus::Suppressed;
        finding.reason.clone_from(&rule.reason);
    }
}

/// Only this exact shape sorts as text the way that it does in time.
fn is_date(text: &str) -> bool {
    let numbers: Vec<u32> = text.split('-').map_while(|part| part.parse().ok()).collect();
    let [year, month, day] = numbers[..] else { return false };
    let days = match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    };
    year <= 9999 && (1..=days).contains(&day) && text == format!("{year:04}-{month:02}-{day:02}")
}
