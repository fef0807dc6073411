//! Keeps the values of the user's variables out of what a run shows and stores.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use toolcanary_protocol::Reply;
use toolcanary_report::Report;

/// A shorter value is a setting, and would match all over ordinary text.
const SHORTEST_SECRET: usize = 6;

#[derive(Clone)]
pub struct Redactor {
    /// Each value and what stands for it, the longest first.
    replacements: Vec<(String, String)>,
}

impl Redactor {
    pub fn new(variables: &BTreeMap<String, String>) -> Self {
        let is_local_path = |value: &str| {
            Path::new(value)
                .ancestors()
                .take(2)
                .any(|path| path.parent().is_some() && path.is_absolute() && path.exists())
        };
        let secret =
            variables.iter().filter(|(_, value)| value.len() >= SHORTEST_SECRET && !is_local_path(value));
        let mut replacements = Vec::new();
        for (name, value) in secret {
            // Replies and argument lists show a value in JSON's escapes.
            let quoted = Value::from(value.as_str()).to_string();
            replacements.extend(
                [&quoted[1..quoted.len() - 1], value].map(|form| (form.to_owned(), format!("${name}"))),
            );
        }
        replacements.dedup();
        replacements.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        Self { replacements }
    }

    pub(crate) fn redact_reply(&self, reply: &mut Reply) {
        self.redact(&mut reply.text);
        self.redact_json(&mut reply.result);
    }

    pub fn redact_json(&self, value: &mut Value) {
        let mut waiting = if self.replacements.is_empty() { Vec::new() } else { vec![value] };
        while let Some(value) = waiting.pop() {
            match value {
                Value::String(text) => self.redact(text),
                Value::Array(items) => waiting.extend(items),
                Value::Object(fields) => waiting.extend(fields.values_mut()),
                _ => {}
            }
        }
    }

    pub(crate) fn redact_report(&self, report: &mut Report) {
        let errors = report.tools.iter_mut().flat_map(|tool| &mut tool.error).chain(&mut report.error);
        errors
            .chain(&mut report.warnings)
            .chain(&mut report.target.command)
            .for_each(|text| self.redact(text));
    }

    pub fn redact(&self, text: &mut String) {
        for (value, name) in &self.replacements {
            if text.contains(value) {
                *text = text.replace(value, name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_but_paths_and_settings_stay() {
        let variables = [("KEY", "s3\"cret"), ("DATA", "/tmp/new-file"), ("DEBUG", "1")];
        let redactor =
            Redactor::new(&variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into());
        let mut text = r#"s3"cret "s3\"cret" /tmp/new-file 1"#.to_owned();
        redactor.redact(&mut text);
        assert_eq!(text, r#"$KEY "$KEY" /tmp/new-file 1"#);
    }
}
