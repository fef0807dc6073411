//! Exit status 0 means that the server was tested, and a run says what it left out.

use std::fs;

use crate::support::fixtures::{elusive, notes};
use crate::support::{Scene, fuzz_arguments};

#[test]
fn under_half_of_the_tools_is_untested_unless_min_reach_allows_it() {
    let scene = Scene::new();
    let server = elusive("mostly-failing");
    scene.fuzz("--calls 100", &server).exits(3).complains("1 of 3 tools were reached");
    scene.fuzz("--calls 100 --min-reach 30%", &server).exits(0);
}

#[test]
fn a_missing_first_round_is_untested_in_every_format() {
    let scene = Scene::new();
    for format in ["text", "json", "sarif", "junit", "markdown", "html"] {
        let arguments = fuzz_arguments(&format!("--calls 20 --min-reach 0 --format {format}"));
        let run = scene.run(&arguments, &elusive("many-tools")).exits(3);
        assert!(run.stdout.contains("5 of 5 reached tools did not get their first round"), "{format}");
        if format == "text" {
            let last = run.stdout.lines().last().unwrap();
            assert!(last.contains("Reached 5 of 5 tools") && last.contains("went to 0 of 5"), "{last}");
        } else if format != "json" {
            assert!(run.stdout.contains("went to 0 of 5"), "{format}");
        }
    }
}

#[test]
fn first_rounds_go_before_all_other_probes() {
    let report = Scene::new().fuzz("--calls 260", &elusive("many-tools")).exits(0).report();
    assert!(report.tools.iter().all(|tool| tool.probes_sent < tool.probes_planned));
}

#[test]
fn a_corpus_does_not_stand_in_for_a_first_round() {
    let scene = Scene::new();
    let fuzz = |calls| scene.run(&format!("fuzz --jobs 1 --calls {calls}"), &elusive("many-tools"));
    fuzz(260).exits(0);
    fuzz(20).exits(3);
    fuzz(260).exits(0);
}

#[test]
fn an_untested_run_changes_no_baseline() {
    let scene = Scene::new();
    let flags = "--baseline baseline.json --update-baseline";
    scene
        .fuzz(&format!("--calls 30 {flags}"), &notes("flawed"))
        .exits(1)
        .report()
        .assert_warns("not updated");
    assert!(!scene.path("baseline.json").exists());
    scene.fuzz(&format!("--calls 300 {flags}"), &notes("flawed")).exits(0);
    let before = fs::read(scene.path("baseline.json")).unwrap();
    let report = scene.fuzz(&format!("--calls 30 {flags}"), &notes("fixed")).exits(3).report();
    assert_eq!(report.fixed, [""; 0]);
    assert_eq!(fs::read(scene.path("baseline.json")).unwrap(), before);
}

#[test]
fn a_fixed_refusal_is_no_success_in_any_language() {
    let report = Scene::new().fuzz("--calls 500", &elusive("refusing")).exits(3).report();
    let reached: Vec<_> = report.tools.iter().filter(|tool| tool.succeeded > 0).collect();
    assert!(reached.is_empty(), "{reached:#?}");
    assert_eq!(report.tool("chinese").error.as_deref(), Some("请先登录"));
}

#[test]
fn a_tool_that_works_may_have_one_answer() {
    Scene::new().fuzz("--calls 600 --min-reach 100%", &elusive("steady")).exits(0);
}

#[test]
fn tools_that_come_after_a_while_are_fuzzed_and_scanned() {
    let scene = Scene::new();
    let report = scene.fuzz("--calls 200", &elusive("late flawed")).exits(1).report();
    assert!(report.witnessed("shell-injection", "check_host", "/host").confirmed);
    scene.fuzz("--calls 60", &elusive("late-only")).exits(0).report().assert_reached(&["greet"]);
    let report = scene.scan("", &elusive("late poisoned")).exits(1).report();
    assert!(report.findings.iter().any(|finding| finding.tool == "welcome"));
}

#[test]
fn a_tool_that_a_call_unlocks_is_fuzzed_and_its_finding_replays() {
    for manner in ["announced", "silent"] {
        let scene = Scene::new();
        let report = scene.fuzz("--calls 200", &elusive(&format!("unlocking {manner}"))).exits(1).report();
        let finding = report.witnessed("shell-injection", "check_host", "/host");
        assert!(finding.confirmed);
        scene.run(&format!("replay {}", finding.id), &[]).exits(1);
        scene.run(&format!("replay {}", finding.id), &elusive("unlocking fixed")).exits(0);
    }
}

#[test]
fn a_list_with_a_gap_is_never_clean() {
    let scene = Scene::new();
    for (mode, cause) in [
        ("failing-page", "may be incomplete"),
        ("endless-cursor", "repeats a page cursor"),
        ("duplicate", "listed more than once"),
        ("nameless", "it has no name"),
        ("too-deep", "nested deeper"),
    ] {
        scene
            .fuzz("--calls 60", &elusive(mode))
            .exits(3)
            .complains(cause)
            .report()
            .assert_reached(&["greet"]);
        scene.scan("", &elusive(mode)).exits(3).complains(cause);
    }
}

#[test]
fn arguments_that_were_left_out_are_not_tested() {
    let run = Scene::new().fuzz("--calls 100", &elusive("too-wide"));
    run.exits(3).complains("too many arguments to test all: wide");
}

#[test]
fn a_list_with_a_gap_leaves_the_lock_as_it_was() {
    let scene = Scene::new();
    scene.scan("--pin", &elusive("many-tools")).exits(0);
    let before = fs::read(scene.path("toolcanary.lock")).unwrap();
    scene.scan("--pin", &elusive("failing-page")).exits(3);
    assert_eq!(fs::read(scene.path("toolcanary.lock")).unwrap(), before);
}

#[test]
fn one_saved_page_of_a_list_is_never_clean() {
    let scene = Scene::new();
    scene
        .write("page.json", r#"{"tools": [{"name": "greet", "description": "Greets."}], "nextCursor": "2"}"#);
    scene.scan("page.json", &[]).exits(2).complains("only one page");
}

#[test]
fn tools_that_found_settings_leave_out_are_not_tested() {
    let scene = Scene::new();
    let server = elusive("many-tools");
    scene.write("toolcanary.toml", "[fuzz]\ntools = ['a', 'b', 'c', 'd']\n");
    scene.fuzz("--calls 260", &server).exits(3).complains("toolcanary.toml leaves out check_host");
    scene.write("toolcanary.toml", "[fuzz]\ntools = ['a']\n");
    let report = scene.fuzz("--calls 60", &server).exits(3).complains("1 of 5 tools").report();
    assert!(report.tool("check_host").hint.as_ref().unwrap().contains("toolcanary.toml"));
    for flags in ["--config toolcanary.toml", "--tool a"] {
        let report = scene.fuzz(&format!("--calls 60 {flags}"), &server).exits(0).report();
        assert_eq!((report.tools.len(), report.warnings.len()), (1, 0));
    }
}

#[test]
fn a_report_says_what_found_settings_changed() {
    let scene = Scene::new();
    scene.write(
        "toolcanary.toml",
        "[fuzz]\ncalls = 100\nmin-reach = 0.1\nfail-on = 'critical'\nexclude = ['*.md']\nseed = 9\n\
         [scan]\nfail-on = 'high'\n[tools.greet]\nmay = []\n\
         [[suppress]]\ncheck = 'ssrf'\ntool = 'a'\nreason = 'Filtered.'\n",
    );
    let report = scene.fuzz("", &elusive("mostly-failing")).exits(0).report();
    report.assert_warns(
        "calls = 100; min-reach = 0.1; fail-on = critical; exclude (*.md); \
         contracts (greet); suppressions (1).",
    );
    scene
        .scan("", &elusive("mostly-failing"))
        .exits(0)
        .report()
        .assert_warns("fail-on = high; suppressions (1)");
}
