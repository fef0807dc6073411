use serde_json::Value;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_text::{pattern, shorten};

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::json::strings;
use crate::observation::Measurement;

const INFO: CheckInfo = CheckInfo {
    id: "tool-change",
    cwe: &[494],
    summary: "A tool's definition changes while the server runs.",
    evidence: "Listed again after some calls or some time, a tool had other words in its descriptions, other \
        arguments or other annotations. Changed numbers, choices and defaults do not count, nor do tools \
        that come or go. It is low if the change was announced and only quotes what we sent.",
    sees: ANY_RUNTIME,
    fix: "Keep definitions fixed for a release, since users approve them once. Put what varies in replies \
        or resources.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let Measurement::Tools { changed, was_announced } = &case.run().measurement else { return None };
    let (before, after) = changed.iter().find(|(before, after)| gist(&before.raw) != gist(&after.raw))?;
    let shown = |raw: &Value| {
        shorten(
            &if before.description == after.description {
                raw.to_string()
            } else {
                raw["description"].to_string()
            },
            300,
        )
    };
    let now = after.raw.to_string();
    let mut sent = case.run().sent.iter().flat_map(|call| strings(&call.arguments));
    let is_echo = *was_announced
        && sent.any(|text| text.len() > 3 && now.contains(text) && !before.raw.to_string().contains(text));
    let (severity, how) = match (is_echo, was_announced) {
        (true, _) => (Severity::Low, "to quote its input"),
        (false, true) => (Severity::Medium, "after it has been approved"),
        (false, false) => (Severity::High, "without notice"),
    };
    let seen = [format!("before: {}", shown(&before.raw)), format!("after: {}", shown(&after.raw))];
    let verdict = Verdict::new(severity, format!("The definition of this tool changes {how}."), seen);
    Some(Verdict { tool: Some(before.name.clone()), ..verdict })
}

/// The definition without what may fairly vary.
fn gist(definition: &Value) -> Value {
    match definition {
        Value::Object(fields) => {
            let lasting = fields
                .iter()
                .filter(|(key, _)| !["enum", "default", "examples", "_meta"].contains(&key.as_str()));
            lasting.map(|(key, field)| (key.clone(), gist(field))).collect()
        }
        Value::Array(items) => items.iter().map(gist).collect(),
        Value::String(text) => pattern!(r"\S*\d\S*").replace_all(text, "").into_owned().into(),
        Value::Number(_) => Value::Null,
        other => other.clone(),
    }
}
