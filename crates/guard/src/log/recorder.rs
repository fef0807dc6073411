//! Words the records of the log, and the warnings in the guard's terminal.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcanary_protocol::exact;
use toolcanary_text::secrets::REDACTED;
use toolcanary_text::{printable, shorten};

use super::Log;
use crate::callee::Callee;
use crate::decide::texts::JudgedReply;
use crate::policy::{Decision, Level};
use crate::secrets::Secrets;
use crate::server::Server;
use crate::values::size_of;

/// Where a text or a call's arguments are cut.
const MAX_LOGGED: usize = 16 << 10;
const MAX_DESTINATIONS: usize = 64;

/// What the user said to a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Answer {
    Approved,
    /// A grant answered, and the user was not asked.
    Remembered,
    Declined,
}

/// What became of a call.
pub(crate) struct Course {
    pub is_made: bool,
    pub answer: Option<Answer>,
    pub destinations: Vec<String>,
}

/// A server's request for sampling or elicitation, by its parameters, or the client's result for one.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Request(&'a Value),
    Response(&'a Value),
}

/// Writes a guard's records, without any secret that the conversation knows.
pub(crate) struct Recorder {
    log: Mutex<Log>,
    server: Arc<Server>,
    secrets: Arc<Secrets>,
    only_watches: bool,
    warn: Option<fn(&str)>,
}

impl Recorder {
    pub fn new(
        log: Log,
        server: Arc<Server>,
        secrets: Arc<Secrets>,
        only_watches: bool,
        warn: Option<fn(&str)>,
    ) -> Self {
        Self { log: Mutex::new(log), server, secrets, only_watches, warn }
    }

    pub fn tool(&self, callee: &Callee, decision: &Decision) {
        let mut more = match &callee.definition {
            Some(tool) => json!({
                "digest": callee.digest,
                "definition": self.secrets.redact_definition(&tool.raw),
            }),
            None if decision.level == Level::Allow => return,
            None => json!({}),
        };
        if let Some(diff) = &callee.change {
            let name = self.secrets.redact_name(&callee.name);
            let diff = self.loggable(diff);
            self.warn(&format!("{}: its definition is not the one that was pinned", shorten(&name, 300)));
            for line in diff.lines() {
                self.warn(&format!("  {line}"));
            }
            more["change"] = diff.into();
        }
        self.decision("tool", &callee.name, decision, more);
    }

    /// An error says what to do.
    pub fn call(
        &self,
        tool: &str,
        redacted: &Value,
        decision: &Decision,
        course: Course,
    ) -> Result<(), String> {
        let mut fields = self.fields(tool, decision);
        fields["made"] = course.is_made.into();
        if let Some(answer) = course.answer {
            fields["answer"] = json!(answer);
        }
        // Without the conversation's secrets, nothing of the arguments is logged.
        if !course.destinations.is_empty() && redacted != REDACTED {
            let shown = |it: &String| shorten(&self.secrets.redact_name(it), 200);
            fields["to"] = course.destinations.iter().take(MAX_DESTINATIONS).map(shown).collect();
        }
        fields["arguments"] = clipped(redacted);
        self.write("call", fields)
    }

    pub fn reply(&self, tool: &str, judged: &JudgedReply, is_shown: bool, time: Duration) {
        let (text, ms) = (&judged.reply.text, time.as_millis() as u64);
        let mut more = json!({"shown": is_shown, "bytes": text.len(), "ms": ms, "text": self.loggable(text)});
        if judged.is_error {
            more["error"] = true.into();
        }
        self.decision("reply", tool, &judged.decision, more);
    }

    /// Of a response only the size is logged, since a user may have typed anything. An error says what to do.
    pub fn input(
        &self,
        method: &str,
        input: Input,
        decision: &Decision,
        is_shown: bool,
        answer: Option<Answer>,
    ) -> Result<(), String> {
        let mut fields = self.fields(method, decision);
        fields["shown"] = is_shown.into();
        if let Some(answer) = answer {
            fields["answer"] = json!(answer);
        }
        match input {
            Input::Request(params) => {
                let knows_all = self.secrets.redact_if_all_known("").is_some();
                let redacted =
                    if knows_all { self.secrets.redact_definition(params) } else { REDACTED.into() };
                fields["arguments"] = clipped(&redacted);
                self.write("input-request", fields)
            }
            Input::Response(result) => {
                fields["bytes"] = size_of(&result["content"]).into();
                if let Some(action) =
                    ["accept", "decline", "cancel"].into_iter().find(|it| result["action"] == *it)
                {
                    fields["action"] = action.into();
                }
                self.write("input-response", fields)
            }
        }
    }

    pub fn user(&self, text: &str, is_first: bool) {
        self.event("user", json!({"first": is_first, "text": self.loggable(text)}));
    }

    /// A message that could not be judged.
    pub fn refusal(&self, why: &str) {
        let why = shorten(&self.secrets.redact(why), 300);
        self.warn(&format!("a message could not be judged, because {why}"));
        self.event("refusal", json!({"reason": why}));
    }

    /// Something that a confined server was refused, and the command that would allow it.
    pub fn confinement(&self, reason: &str, remedy: Option<&str>) {
        let advice = remedy.map(|command| format!(". To allow it: {command}")).unwrap_or_default();
        self.warn(&format!("confinement: {reason}{advice}"));
        let fields =
            json!({"server": self.server.name(), "decision": "deny", "reason": reason, "remedy": remedy});
        self.event("confinement", fields);
    }

    /// Why a server was not started. Its client may hide the guard's own error.
    pub fn unconfinable(&self, why: &str) {
        let fields =
            json!({"server": self.server.name(), "decision": "deny", "reason": self.secrets.redact(why)});
        self.event("confinement", fields);
    }

    /// A record of a decision, with the fields of `more`.
    pub fn decision(&self, event: &str, tool: &str, decision: &Decision, more: Value) {
        let mut fields = self.fields(tool, decision);
        if let (Value::Object(fields), Value::Object(more)) = (&mut fields, more) {
            fields.extend(more);
        }
        self.event(event, fields);
    }

    /// For what has happened already, and so cannot be denied if the log fails.
    pub fn event(&self, event: &str, fields: Value) {
        let _ = self.write(event, fields);
    }

    pub fn finish(&self) {
        self.event("end", json!({}));
        self.log.lock().flush();
    }

    /// The fields of a record about a decision. The user is warned of any objection.
    fn fields(&self, tool: &str, decision: &Decision) -> Value {
        let tool = shorten(&self.secrets.redact_name(tool), 300);
        let mut fields = json!({"server": self.server.name(), "tool": tool, "decision": decision.name()});
        if let Some(cause) = decision.cause {
            let reason = self.secrets.redact(&decision.reason);
            let verb = if decision.stops() && !self.only_watches { "" } else { "only warns: " };
            let separator = if tool.is_empty() { "" } else { ": " };
            self.warn(&format!("{verb}{tool}{separator}{reason}"));
            fields["cause"] = cause.name().into();
            fields["reason"] = reason.into();
            if !decision.passage.is_empty() {
                fields["passage"] = self.loggable(&decision.passage).into();
            }
        }
        fields
    }

    /// A text of the conversation, as the log has it.
    fn loggable(&self, text: &str) -> String {
        // It is cut well after what is kept, so that no secret is cut in half before it is known.
        let start = &text[..text.floor_char_boundary(MAX_LOGGED * 2)];
        match self.secrets.redact_if_all_known(start) {
            Some(redacted) if start.len() < text.len() => {
                format!("{}…", &redacted[..redacted.floor_char_boundary(MAX_LOGGED.min(redacted.len() / 2))])
            }
            Some(redacted) => shorten(&redacted, MAX_LOGGED),
            None => REDACTED.to_owned(),
        }
    }

    /// The user hears of an error once, until the log works again.
    fn write(&self, event: &str, fields: Value) -> Result<(), String> {
        let mut log = self.log.lock();
        let was_working = !log.has_failed;
        let written = log.write(event, fields);
        if was_working && let Err(why) = &written {
            self.warn(why);
        }
        written
    }

    pub fn warn(&self, message: &str) {
        if let Some(warn) = self.warn {
            warn(&printable(message));
        }
    }
}

fn clipped(arguments: &Value) -> Value {
    if size_of(arguments) <= MAX_LOGGED as u64 {
        return arguments.clone();
    }
    let clip = |value: &Value| match value {
        Value::String(text) => shorten(text, MAX_LOGGED / 4).into(),
        other if size_of(other) > MAX_LOGGED as u64 / 4 => {
            shorten(&exact::to_text(other), MAX_LOGGED / 4).into()
        }
        other => other.clone(),
    };
    let fields = arguments.as_object().into_iter().flatten().take(64);
    Value::Object(fields.map(|(key, value)| (shorten(key, 200), clip(value))).collect())
}
