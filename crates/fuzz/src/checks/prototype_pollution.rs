use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "prototype-pollution",
    cwe: &[1321],
    summary: "An argument adds a key to a built-in prototype.",
    evidence: "After the call, a marker key stood on the prototype of all objects, arrays, functions or \
        strings.",
    sees: "Node, through instrumentation in the server's process.",
    fix: "Refuse the keys `__proto__`, `constructor` and `prototype` when merging or setting by path, or \
        keep such data in a `Map` or an object without a prototype.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).with_probes(&[&PROTOTYPES]);

/// Keys and paths that lead to the prototype of all objects.
static PROTOTYPES: Family = Family {
    name: "prototype",
    payloads: &[
        |site| polluting("__proto__", serde_json::json!({site.marker: site.marker})),
        |site| text(format!("__proto__.{}", site.marker)),
        |site| text(format!(r#"{{"__proto__": {{"{0}": "{0}"}}}}"#, site.marker)),
        |site| polluting("constructor", serde_json::json!({"prototype": {site.marker: site.marker}})),
        |site| text(format!("constructor.prototype.{}", site.marker)),
        |site| text(format!("__proto__[{0}]={0}", site.marker)),
    ],
    clues: &[(Clue::MapKey, Priority::Leading)],
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let marker = &case.probe_of(&PROTOTYPES)?.marker;
    let kind = case.run().notes(NoteKind::Prototype).find(|kind| kind.mentions(marker))?;
    let message = format!("{} adds a key to every object in the server.", case.channel_capitalised());
    Some(Verdict::new(High, message, [kind]))
}

fn polluting(key: &str, entry: serde_json::Value) -> Option<Payload> {
    Some(Payload { entry: Some(entry), ..Payload::new(key.to_owned()) })
}
