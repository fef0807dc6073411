use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};
use toolcanary_report::{FindingStatus, Format, Report, Severity};

use crate::readers::{repository, violations};
use crate::samples::{HOSTILE, filled_with, full_with_replays, rendered, scanned};

fn schema_file() -> PathBuf {
    repository().join("docs/report.schema.json")
}

#[test]
fn reports_meet_the_schema() {
    for report in [Report::new(Vec::new()), scanned(), full_with_replays(), filled_with(&HOSTILE.concat())] {
        assert_eq!(violations(&schema_file(), &rendered(&report, Format::Json)), [""; 0]);
    }
    let wrong = rendered(&scanned(), Format::Json).replace("\"high\"", "\"grave\"");
    assert_eq!(violations(&schema_file(), &wrong).len(), 1);
}

#[test]
fn the_schema_has_exactly_the_fields_of_a_full_report() {
    fn written(value: &Value, path: &str, fields: &mut BTreeSet<String>) {
        for item in value.as_array().into_iter().flatten() {
            written(item, path, fields);
        }
        let has_free_keys = ["/arguments", "/credentials"].iter().any(|map| path.ends_with(map));
        for (key, field) in value.as_object().into_iter().flatten().filter(|_| !has_free_keys) {
            fields.insert(format!("{path}/{key}"));
            written(field, &format!("{path}/{key}"), fields);
        }
    }
    fn declared(root: &Value, schema: &Value, path: &str, fields: &mut BTreeSet<String>) {
        let referred = schema["$ref"].as_str().and_then(|reference| root.pointer(&reference[1..]));
        if let Some(inner) = referred.or(schema.get("items")) {
            declared(root, inner, path, fields);
        }
        for (key, field) in schema["properties"].as_object().into_iter().flatten() {
            fields.insert(format!("{path}/{key}"));
            declared(root, field, &format!("{path}/{key}"), fields);
        }
    }
    let schema: Value = serde_json::from_str(&std::fs::read_to_string(schema_file()).unwrap()).unwrap();
    let (mut in_report, mut in_schema) = (BTreeSet::new(), BTreeSet::new());
    written(&serde_json::to_value(full_with_replays()).unwrap(), "", &mut in_report);
    declared(&schema, &schema, "", &mut in_schema);
    assert_eq!(in_report, in_schema);

    // A field that the sample leaves out of its JSON still shows here, as `None`.
    let debug = format!("{:#?}", full_with_replays());
    let names = debug.lines().filter_map(|line| line.trim().split_once(": ")).map(|(name, _)| name);
    let flattened = "ordinary";
    for name in names.filter(|name| !name.starts_with('"') && *name != flattened) {
        assert!(in_schema.iter().any(|path| path.ends_with(&format!("/{name}"))), "the schema lacks {name}");
    }
}

#[test]
fn a_report_from_an_earlier_release_is_read() {
    let report: Report = serde_json::from_value(json!({
        "format_version": 1, "complete": true, "tools": [], "warnings": [],
        "target": {"command": [], "name": "", "version": "", "revision": ""},
        "findings": [{"id": "1", "check": "crash", "cwe": [], "severity": "high", "evidence": "witnessed",
            "tool": "a", "argument": "", "message": "", "calls": [], "setup": [], "effects": [],
            "confirmed": true, "notes": [], "fix": "", "replay": ""}],
        "stats": {"calls": 0, "seconds": 0.0, "seed": 0, "workers": 1, "coverage": 0, "transitions": 0,
            "odd_messages": 0, "restarts": 0},
    }))
    .unwrap();
    assert_eq!(report.findings[0].status, FindingStatus::New);
    assert!(report.has_findings_from(Severity::High));
}
