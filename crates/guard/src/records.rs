//! What a guard writes to its log and its terminal. Nothing in it has a secret that the conversation knows.

use std::time::Duration;

use serde_json::{Value, json};
use toolcanary_protocol::exact;
use toolcanary_text::shorten;

use crate::callee::Callee;
use crate::decision::{Decision, Level};
use crate::guard::{Call, Guard};
use crate::judge::size_of;
use crate::lock;
use crate::provenance::Reply;
use crate::secrets::Secrets;
use crate::tally::Spent;

pub(crate) const REDACTED: &str = "[redacted]";
const MAX_LOGGED: usize = 16 << 10;

impl Guard {
    pub(crate) fn redact(&self, text: &str) -> String {
        self.informed(false).0.secrets.redact(text)
    }

    /// `None` while the conversation may have a secret that this guard does not know.
    fn with_all_secrets<T>(&self, redact: impl FnOnce(&Secrets) -> T) -> Option<T> {
        let (state, loss) = self.informed(false);
        loss.is_ok_and(|loss| !loss.secrets).then(|| redact(&state.secrets))
    }

    /// A text of the conversation, as the log has it.
    pub(crate) fn loggable(&self, text: &str) -> String {
        // It is cut well after what is kept, so that no secret is cut in half before it is known.
        let (start, is_cut) =
            (&text[..text.floor_char_boundary(MAX_LOGGED * 2)], text.len() > MAX_LOGGED * 2);
        match self.with_all_secrets(|secrets| secrets.redact(start)) {
            Some(redacted) if is_cut => {
                format!("{}…", &redacted[..redacted.floor_char_boundary(MAX_LOGGED.min(redacted.len() / 2))])
            }
            Some(redacted) => shorten(&redacted, MAX_LOGGED),
            None => REDACTED.to_owned(),
        }
    }

    /// The call's arguments as JSON, for a question or a reason.
    pub(crate) fn shown_arguments(&self, call: &Call) -> String {
        exact::to_text(&self.redacted_arguments(call, true))
    }

    fn redacted_arguments(&self, call: &Call, may_have_a_secret: bool) -> Value {
        lock(&self.state).secrets.note_arguments(&call.arguments);
        self.with_all_secrets(|secrets| without_secrets(secrets, call.as_sent(), may_have_a_secret))
            .unwrap_or_else(|| REDACTED.into())
    }

    /// The fields of a record about a decision, with `more`. The user is warned of any objection.
    pub(crate) fn described(&self, tool: &str, decision: &Decision, more: Value) -> Value {
        let tool = shorten(&lock(&self.state).secrets.redact(tool), 300);
        let mut fields = json!({"server": self.name(), "tool": tool, "decision": decision.name()});
        if decision.level != Level::Allow {
            let reason = self.redact(&decision.reason);
            let verb = if self.stops(decision) { "" } else { "only warns: " };
            let separator = if tool.is_empty() { "" } else { ": " };
            self.warn(&format!("{verb}{tool}{separator}{reason}"));
            fields["cause"] = decision.cause.into();
            fields["reason"] = reason.into();
        }
        if let (Value::Object(fields), Value::Object(more)) = (&mut fields, more) {
            fields.extend(more);
        }
        fields
    }

    pub(crate) fn record_tool(&self, callee: &Callee, decision: &Decision) {
        let more = match &callee.definition {
            Some(tool) => {
                let definition = self.informed(false).0.secrets.redact_definition(&tool.raw);
                json!({"digest": toolcanary_scan::definition_digest(&tool.raw), "definition": definition})
            }
            None if decision.level == Level::Allow => return,
            None => json!({}),
        };
        self.record_or_warn("tool", self.described(&callee.name, decision, more));
    }

    /// Logs a call before it is made, and counts it. An error is the decision that now stands.
    pub(crate) fn record_call(
        &self,
        call: &Call,
        decision: &Decision,
        is_made: bool,
    ) -> Result<(), Decision> {
        let arguments = clipped(self.redacted_arguments(call, decision.has_secret));
        let fields =
            self.described(&call.callee.name, decision, json!({"made": is_made, "arguments": arguments}));
        if let Err(why) = self.record("call", fields)
            && !self.options.watch
        {
            return Err(Decision::new(Level::Deny, "fault", why));
        }
        if is_made {
            self.spend(call, Spent { calls: 1, bytes: size_of(&call.arguments), ..Spent::default() });
        }
        Ok(())
    }

    pub(crate) fn record_reply(
        &self,
        call: &Call,
        reply: &Reply,
        decision: &Decision,
        is_shown: bool,
        time: Duration,
    ) {
        self.spend(call, Spent { calls: 0, bytes: reply.text.len() as u64, time });
        let text = self.loggable(&reply.text);
        let fields = json!({"shown": is_shown, "bytes": reply.text.len(), "ms": time.as_millis() as u64, "text": text});
        self.record_or_warn("reply", self.described(&call.callee.name, decision, fields));
    }

    fn spend(&self, call: &Call, more: Spent) {
        lock(&self.state).tally.add(&self.policy, &call.callee.name, more);
    }

    /// An error says what to do. The user hears of it once, until the log works again.
    fn record(&self, event: &str, fields: Value) -> Result<(), String> {
        let mut log = lock(&self.log);
        let was_working = !log.has_failed();
        let written = log.write(event, fields);
        if let Some(why) = written.as_ref().err().filter(|_| was_working) {
            self.warn(why);
        }
        written
    }

    /// For what has happened already, and cannot be denied.
    pub(crate) fn record_or_warn(&self, event: &str, fields: Value) {
        let _ = self.record(event, fields);
    }
}

/// The arguments with their secrets redacted. Where one would still be found, nothing of them is shown.
pub(crate) fn without_secrets(secrets: &Secrets, arguments: &Value, may_have_a_secret: bool) -> Value {
    let redacted = secrets.redact_json(arguments);
    if may_have_a_secret && secrets.find(&redacted).is_some() { REDACTED.into() } else { redacted }
}

fn clipped(arguments: Value) -> Value {
    if size_of(&arguments) <= MAX_LOGGED as u64 {
        return arguments;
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
