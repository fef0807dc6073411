//! Resource templates, prompts and malformed messages.

use crate::support::Scene;
use crate::support::fixtures::{in_mode, node, python};

const TEMPLATE: &str = "resource:notes://files/{name}";

#[test]
fn templates_and_prompts_are_fuzzed_like_tools() {
    let scene = Scene::new();
    let server = python("mcp1", "chains/surface.py");
    let flags = format!("--calls 120 --tool {TEMPLATE} --tool prompt:review");
    let report = scene.fuzz(&flags, &in_mode(server.clone(), "flawed")).exits(1).report();
    report.witnessed("shell-injection", "prompt:review", "/topic");
    let finding = report.witnessed("path-escape", TEMPLATE, "/name");
    scene.run(&format!("replay {}", finding.id), &[]).exits(1);
    scene
        .fuzz(&flags, &in_mode(server, "safe"))
        .exits(0)
        .report()
        .assert_reached(&[TEMPLATE, "prompt:review"]);
}

#[test]
fn a_death_from_a_malformed_message_is_low_and_replays() {
    let scene = Scene::new();
    let report = scene.fuzz("--calls 40", &node("plain/brittle.mjs")).exits(0).report();
    assert!(!report.findings.is_empty());
    for finding in &report.findings {
        assert_eq!((finding.check.as_str(), finding.severity.as_str()), ("crash", "low"));
        assert!(finding.tool.starts_with("protocol:"));
    }
    scene.run(&format!("replay {}", report.findings[0].id), &[]).exits(1);
}
