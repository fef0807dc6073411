//! Servers that need a backend are reached through the stand-in for outside hosts.

use crate::support::Scene;
use crate::support::fixtures::{in_mode, node, python, staged};

#[test]
fn a_node_server_that_validates_replies_is_reached() {
    let report = Scene::new().fuzz("--calls 60", &node("backend/validating.mjs")).exits(0).report();
    report.assert_reached(&["list_tickets", "list_boards", "check_health"]);
    assert_eq!(report.tool("show_plan").succeeded, 0);
}

#[test]
fn a_python_server_that_validates_replies_is_reached() {
    let report = Scene::new().fuzz("--calls 40", &python("mcp1", "backend/validating.py")).exits(0).report();
    report.assert_reached(&["get_forecast", "get_temperature"]);
}

/// The tool fails if it finds a credential in the reply, or in the workspace's copy of the file.
#[test]
fn a_recording_answers_and_its_credentials_stay_out() {
    let scene = Scene::new();
    scene.write("data/recorded.har", std::fs::read(staged("backend/recorded.har")).unwrap());
    let run =
        scene.fuzz("--calls 8 --tool show_plan --har data/recorded.har", &node("backend/validating.mjs"));
    assert!(!run.stdout.contains("made-up"));
    run.exits(0).report().assert_reached(&["show_plan"]);
}

#[test]
fn a_bad_recording_is_a_usage_error() {
    let scene = Scene::new();
    let server = node("backend/validating.mjs");
    scene.write("other.json", "{}");
    scene.fuzz("--har other.json", &server).exits(2).complains("other.json").complains("not a HAR file");
    scene.fuzz("--har absent.har", &server).exits(2).complains("absent.har").complains("No such file");
}

#[test]
fn what_outside_hosts_answer_is_part_of_the_input() {
    let report = Scene::new().fuzz("--calls 900", &node("backend/flawed.mjs")).exits(1).report();
    let findings = [
        report.witnessed_in("shell-injection", "announce_build"),
        report.witnessed_in("path-escape", "save_notes"),
        report.witnessed("shell-injection", "get_build", "/build"),
        report.witnessed("shell-injection", "get_build", "/stage"),
    ];
    for finding in findings {
        assert!(finding.notes.iter().any(|note| note.contains("rests on a stand-in")), "{finding:?}");
    }
    assert!(report.findings.iter().any(|finding| finding.check == "ssrf" && finding.tool == "read_docs"));
}

#[test]
fn a_server_that_distrusts_its_backend_is_clean() {
    let report = Scene::new().fuzz("--calls 900", &node("backend/safe.mjs")).exits(0).report();
    report.assert_reached(&["announce_build", "save_notes", "get_build", "read_docs", "check_link"]);
    assert_eq!(report.findings, []);
}

#[test]
fn a_missing_key_and_a_missing_program_are_stood_in_for() {
    let scene = Scene::new();
    let report = scene.fuzz("--calls 40", &node("plain/needy.mjs")).exits(1).report();
    report.assert_warns("ACME_API_KEY");
    let finding = report.witnessed("shell-injection", "deploy", "/site");
    assert!(finding.notes.iter().any(|note| note.contains("stand-in for acme-cli")), "{finding:?}");
    scene.run(&format!("replay {}", finding.id), &[]).exits(1);
}

#[test]
fn a_server_that_refuses_loopback_is_answered_at_another_address() {
    let report = Scene::new().fuzz("--calls 60", &node("backend/guarded.mjs")).report();
    report.assert_warns("the stand-in at 203.0.113.77");
    report.assert_all_reached();
    let strict = in_mode(node("backend/guarded.mjs"), "strict");
    Scene::new()
        .fuzz("--calls 60", &strict)
        .exits(3)
        .report()
        .assert_warns("refuses loopback and documentation");
}

#[test]
fn answers_are_mended_by_what_the_server_looks_for() {
    for server in [node("backend/particular.mjs"), python("mcp1", "backend/particular.py")] {
        Scene::new().fuzz("--calls 200", &server).report().assert_all_reached();
    }
}

#[test]
fn a_database_is_started_for_a_server_that_asks_for_one() {
    for (url, engine) in
        [("postgres://shop@localhost/orders", "PostgreSQL"), ("mysql://shop@db.test:3307/orders", "MySQL")]
    {
        let (scene, flags) = (Scene::new(), format!("--env DATABASE_URL={url}"));
        let report =
            scene.fuzz(&format!("--calls 150 {flags}"), &node("backend/databases.mjs")).exits(1).report();
        report.assert_warns(&format!("a throw-away {engine}"));
        let finding = report.witnessed("restriction-bypass", "query", "/sql");
        scene.run(&format!("replay {} {flags}", finding.id), &[]).exits(1);
    }
}

#[test]
fn chromium_and_java_trust_the_stand_in() {
    let scene = Scene::new();
    let report = scene.fuzz("--calls 3 --call-timeout 90s", &node("backend/runtimes.mjs")).report();
    report.assert_warns("Chromium as /opt/google/chrome/chrome");
    report.assert_all_reached();
    let draft = scene.run("guard learn", &[]).exits(0).says("it starts a browser").stdout;
    assert!(!draft.contains("[confine]\n"), "{draft}");
}
