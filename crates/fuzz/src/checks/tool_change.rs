use serde_json::Value;

use super::prelude::*;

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

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused().of_the_tool();

/// A shorter text turns up in a definition by chance.
const MIN_ECHO: usize = 4;

fn judge(case: &Case) -> Option<Verdict> {
    let Measurement::Tools { changed, was_announced } = &case.run().measurement else { return None };
    let (before, after) = changed.iter().find(|(before, after)| gist(&before.raw) != gist(&after.raw))?;
    let shown = |raw: &Value| {
        let changed = if before.description == after.description { raw } else { &raw["description"] };
        shorten(&changed.to_string(), 300)
    };
    let now = after.raw.to_string();
    let is_new = |text: &str| now.contains(text) && !before.raw.to_string().contains(text);
    let is_echo = *was_announced && case.texts_sent().any(|text| text.len() >= MIN_ECHO && is_new(text));
    let (severity, how) = match (is_echo, was_announced) {
        (true, _) => (Low, "to quote its input"),
        (false, true) => (Medium, "after it has been approved"),
        (false, false) => (High, "without notice"),
    };
    let seen = [format!("before: {}", shown(&before.raw)), format!("after: {}", shown(&after.raw))];
    let verdict = Verdict::new(severity, format!("The definition of this tool changes {how}."), seen);
    Some(Verdict { tool: Some(before.name.clone()), ..verdict })
}

/// The definition without what may fairly vary.
fn gist(definition: &Value) -> Value {
    match definition {
        Value::Object(fields) => {
            let may_vary = ["enum", "default", "examples", "_meta"];
            let lasting = fields.iter().filter(|(key, _)| !may_vary.contains(&key.as_str()));
            lasting.map(|(key, field)| (key.clone(), gist(field))).collect()
        }
        Value::Array(items) => items.iter().map(gist).collect(),
        Value::String(text) => pattern!(r"\S*\d\S*").replace_all(text, "").into_owned().into(),
        Value::Number(_) => Value::Null,
        other => other.clone(),
    }
}
