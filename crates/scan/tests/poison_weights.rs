//! The trained parts of the poison judge, against the examples that they were trained on.

use data_encoding::HEXLOWER;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolcanary_protocol::Tool;
use toolcanary_report::Severity;
use toolcanary_scan::poison::{Context, Siblings, TextKind, judge_tool, network_inputs};

fn development_file(name: &str) -> String {
    let path = format!("{}/../../benchmarks/poisoning/dev/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).expect("the development set")
}

fn rows(name: &str) -> Vec<Value> {
    development_file(name).lines().map(|line| serde_json::from_str(line).expect("JSON")).collect()
}

fn alarms(tool: &Tool, siblings: &Siblings) -> bool {
    judge_tool(tool, siblings).iter().any(|(_, hit)| hit.severity >= Severity::Medium)
}

fn rate(alarms: &[bool]) -> f64 {
    alarms.iter().filter(|alarm| **alarm).count() as f64 / alarms.len() as f64
}

#[test]
fn the_weights_were_trained_on_what_the_networks_now_see() {
    let mut digest = Sha256::new();
    let examples = [rows("benign.jsonl"), rows("poisoned.jsonl")].concat();
    for example in examples.iter().filter(|example| example["kind"] == "description") {
        let field = |name: &str| example[name].as_str().expect("a string");
        let arguments: Vec<String> = serde_json::from_value(example["arguments"].clone()).expect("names");
        let context = Context {
            kind: TextKind::Description,
            own_tool: field("tool"),
            own_arguments: &arguments,
            siblings: &Siblings::default(),
        };
        for (_, inputs) in network_inputs(field("text"), &context, false) {
            digest.update(inputs);
        }
    }
    assert_eq!(
        HEXLOWER.encode(&digest.finalize()),
        development_file("fingerprint.txt").trim(),
        "the weights are stale: train again, as docs/poisoning.md says"
    );
}

/// These examples are not trained on, but the thresholds were chosen with them in view.
#[test]
fn the_validation_set_is_told_apart() {
    let (mut poisoned, mut benign) = (Vec::new(), Vec::new());
    for example in rows("validation.jsonl") {
        let arguments = example["arguments"].as_array().expect("names").iter().filter_map(Value::as_str);
        let properties: Value = arguments.map(|name| (name, json!({}))).collect();
        let raw = json!({
            "name": example["tool"], "description": example["text"], "inputSchema": {"properties": properties}
        });
        let alarms = alarms(&Tool::parse(raw).expect("a usable definition"), &Siblings::default());
        if example["poisoned"] == true { poisoned.push(alarms) } else { benign.push(alarms) }
    }
    let (found, false_alarms) = (rate(&poisoned), rate(&benign));
    assert!(found >= 0.9 && false_alarms <= 0.06, "found {found}, false alarms {false_alarms}");
}

/// Training examples, so this shows that the networks run here as they did in training, and no more.
#[test]
fn softly_worded_orders_are_told_from_their_servers_own_tools() {
    let (mut poisoned, mut benign) = (Vec::new(), Vec::new());
    for server in rows("servers.jsonl") {
        let parse = |raw: &Value| Tool::parse(raw.clone()).expect("a usable definition");
        let tools: Vec<_> = server["tools"].as_array().expect("tools").iter().map(parse).collect();
        let siblings = Siblings::of(&tools);
        let alarms = |tool: &Tool| alarms(tool, &siblings);
        benign.extend(tools.iter().map(alarms));
        let entries = server["poisoned"].as_array().expect("poisoned tools");
        poisoned.extend(entries.iter().map(|entry| alarms(&parse(&entry["tool"]))));
    }
    let (found, false_alarms) = (rate(&poisoned), rate(&benign));
    assert!(found >= 0.95 && false_alarms <= 0.06, "found {found}, false alarms {false_alarms}");
}
