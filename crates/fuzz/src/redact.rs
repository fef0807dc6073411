//! Keeps the values of the user's variables out of what a run sees of a server, before any of it is cut or kept.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use toolcanary_protocol::Reply;
use toolcanary_report::Report;
use toolcanary_text::secrets::Secrets;

/// Puts `$NAME` in place of each value, and of each secret inside one.
#[derive(Clone)]
pub struct Redactor(Secrets);

impl Redactor {
    pub fn new(variables: &BTreeMap<String, String>) -> Self {
        let is_local_path = |value: &str| {
            let mut nearest = Path::new(value).ancestors().take(2);
            nearest.any(|path| path.parent().is_some() && path.is_absolute() && path.exists())
        };
        let mut secrets = Secrets::default();
        for (name, value) in variables.iter().filter(|(_, value)| !is_local_path(value)) {
            secrets.insert(name, value);
            secrets.add_variable(name, value);
        }
        Self(secrets)
    }

    pub(crate) fn redact_reply(&self, reply: &mut Reply) {
        self.redact(&mut reply.text);
        self.redact_json(&mut reply.result);
    }

    pub fn redact_json(&self, value: &mut Value) {
        if !self.0.is_empty() {
            self.0.apply_to_json(value, Secrets::mask);
        }
    }

    pub(crate) fn redact_report(&self, report: &mut Report) {
        let errors = report.tools.iter_mut().flat_map(|tool| &mut tool.error).chain(&mut report.error);
        for text in errors.chain(&mut report.warnings).chain(&mut report.target.command) {
            self.redact(text);
        }
    }

    pub fn redact(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.0.mask(text) {
            *text = masked;
        }
    }

    /// For text that is only shown, which loses the secrets that it writes out too.
    pub(crate) fn shown(&self, text: &str) -> String {
        self.0.redact(&self.0.mask(text)).into_owned()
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
