//! Every protocol revision, and the habits of servers as they really are.

use crate::support::fixtures::quirk;
use crate::support::{Report, Scene, processes};

#[track_caller]
fn greets(mode: &str) -> Report {
    let report = Scene::new().fuzz("--calls 100", &quirk(mode)).exits(0).report();
    report.assert_reached(&["greet"]);
    let is_noisy = ["banner", "invalid-utf8"].contains(&mode);
    assert!(report.findings.iter().all(|it| is_noisy && it.check == "protocol-violation"), "in mode {mode}");
    report
}

#[test]
fn every_revision_is_spoken() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"] {
        let report = greets(&format!("revision {revision}"));
        assert_eq!(report.target["revision"], revision);
        assert_eq!(report.target["name"], "plain");
        assert_eq!(report.target["version"], "1.2.3");
    }
}

#[test]
fn noise_on_standard_output_is_passed_over() {
    for mode in ["banner", "crlf", "invalid-utf8", "notifications"] {
        greets(mode);
    }
}

#[test]
fn a_server_that_never_answers_unknown_methods() {
    greets("ignores-unknown");
}

#[test]
fn requests_from_the_server_are_answered() {
    greets("asks-client");
}

#[test]
fn a_reply_of_many_mebibytes() {
    let run = Scene::new().fuzz("--calls 3", &quirk("reply-mib 8"));
    run.exits(3).complains("first round").report().assert_reached(&["greet"]);
}

#[test]
fn every_page_of_tools_is_read() {
    greets("paged").assert_reached(&["second", "third"]);
}

#[test]
fn a_cursor_that_repeats_ends_with_a_warning() {
    let report = Scene::new().fuzz("--calls 40", &quirk("endless-cursor")).exits(3).report();
    report.assert_reached(&["greet"]);
    assert_eq!(report.tools.len(), 1);
    assert!(report.warnings.iter().any(|warning| warning.contains("cursor")));
}

#[test]
fn odd_tool_names() {
    let report = Scene::new().fuzz("--calls 100", &quirk("odd-names")).exits(0).report();
    report.assert_reached(&["notes.v2.greet", "grüße_挨拶", "../up/greet"]);
}

#[test]
fn odd_schemas_are_met_and_broken_ones_cost_no_other_tool() {
    let report = Scene::new().fuzz("--calls 200", &quirk("schemas")).exits(3).complains("left out").report();
    report.assert_reached(&[
        "refs",
        "recursive",
        "any_of_root",
        "type_list",
        "draft_07",
        "free_form",
        "empty",
    ]);
    for name in ["all_of_cycle", "dangling_ref", "misstated_types", "not_a_schema"] {
        let is_listed = report.tools.iter().any(|tool| tool.name == name);
        assert!(is_listed || report.warnings.iter().any(|warning| warning.contains(name)), "{name} is lost");
    }
}

#[test]
fn failure_in_ordinary_text_is_not_success() {
    let report = Scene::new().fuzz("--calls 20", &quirk("plain-failure")).exits(3).report();
    let greet = report.tool("greet");
    assert_eq!(greet.succeeded, 0);
    assert!(greet.error.as_ref().unwrap().contains("not configured"));
}

#[test]
fn a_start_of_25_seconds_needs_no_flag_and_is_not_search_time() {
    let report = Scene::new().fuzz("--time 1s", &quirk("slow-start 25")).exits_with_one_of(&[0, 3]).report();
    report.assert_reached(&["greet"]);
    assert!(report.stats.seconds < 25.0);
}

#[test]
fn a_server_and_a_child_that_will_not_exit_are_ended() {
    let scene = Scene::new();
    let run = scene.fuzz("--calls 40", &quirk(&format!("stubborn {}", scene.label())));
    run.exits(0).report().assert_reached(&["greet"]);
    processes::assert_none_left(scene.label());
}
