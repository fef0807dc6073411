//! The search follows what it sees of a server: its sinks, its comparisons, its pace and its yield.

use crate::support::fixtures::{in_mode, node, python};
use crate::support::{Report, Scene};

const GATED: [(&str, &str); 4] =
    [("dispatch", "/text"), ("strict_format", "/text"), ("allowed_prefix", "/topic"), ("two_gates", "/text")];

fn fuzzed(flags: &str, server: Vec<String>, mode: &str) -> Report {
    Scene::new().fuzz(flags, &in_mode(server, mode)).exits_with_one_of(&[0, 1, 3]).report()
}

fn slow(flags: &str, mode: &str) -> Report {
    fuzzed(flags, node("search/slow.mjs"), mode)
}

fn has_none_of(report: &Report, check: &str) -> bool {
    report.findings.iter().all(|finding| finding.check != check)
}

#[test]
fn what_arguments_are_compared_with_opens_the_gates() {
    for server in [node("search/gates.mjs"), python("mcp1", "search/gates.py")] {
        let report = fuzzed("--calls 300", server, "flawed");
        for (tool, argument) in GATED {
            assert!(report.witnessed("shell-injection", tool, argument).confirmed);
        }
    }
}

#[test]
fn without_coverage_the_gates_stay_shut() {
    let report = fuzzed("--calls 300 --without coverage", node("search/gates.mjs"), "flawed");
    assert!(has_none_of(&report, "shell-injection"));
}

#[test]
fn nothing_is_found_behind_the_gates_of_the_safe_twins() {
    for fixture in ["search/gates.mjs", "search/spelled.mjs"] {
        fuzzed("--calls 500", node(fixture), "safe").assert_clean(&[]);
    }
}

#[test]
fn values_that_are_spelled_out_and_small_ids_are_tried() {
    let report = fuzzed("--calls 300 --without coverage", node("search/spelled.mjs"), "flawed");
    assert!(report.witnessed("shell-injection", "diagnose", "/command").message.contains("refuses"));
    report.witnessed("ssrf", "fetch_status", "/url");
    report.witnessed("shell-injection", "print_label", "/text");
}

#[test]
fn sql_is_injected_with_no_space_quote_or_comment() {
    let report = fuzzed("--calls 60", python("mcp1", "search/filtered.py"), "flawed");
    for (tool, argument) in [("get_part", "/part_id"), ("count_rows", "/table")] {
        assert!(report.witnessed("sql-injection", tool, argument).seen_at_call <= Some(5));
    }
}

#[test]
fn sql_twins_do_not_blame_another_parser() {
    let report = fuzzed("--calls 900", python("mcp1", "search/filtered.py"), "safe");
    assert!(has_none_of(&report, "sql-injection"));
    report.assert_reached(&["get_part", "count_rows"]);
}

#[test]
fn a_tool_whose_program_never_ends_is_probed() {
    let report = slow("--calls 40 --call-timeout 1s", "jobs");
    let flawed: Vec<_> = report.findings.iter().filter(|it| it.check == "shell-injection").collect();
    assert_eq!(
        flawed.iter().map(|it| (it.tool.as_str(), it.confirmed)).collect::<Vec<_>>(),
        [("report_4", true)]
    );
    assert!(flawed[0].seen_at_call <= Some(5), "{flawed:?}");
}

#[test]
fn a_sink_after_a_slow_program_is_still_found() {
    slow("--calls 60", "afterwards").witnessed("path-escape", "render", "/name");
}

#[test]
fn a_program_that_outlives_its_call_is_left_alone() {
    let report = slow("--calls 12", "helper");
    assert!(report.tools.iter().all(|tool| tool.succeeded == tool.calls), "{:?}", report.tools);
}

#[test]
fn a_slow_first_call_is_no_hang() {
    let report = slow("--calls 10 --call-timeout 2s", "warm-up");
    report.assert_all_reached();
    assert!(has_none_of(&report, "hang"));
}

#[test]
fn a_wait_is_a_hang_only_if_it_is_not_announced() {
    assert!(has_none_of(&slow("--calls 2 --call-timeout 1s", "announced"), "hang"));
    slow("--calls 1 --call-timeout 1s", "silent").witnessed_in("hang", "pair");
}

#[test]
fn a_made_up_variable_is_taken_back_if_the_server_gets_worse() {
    for how in ["exits", "stalls", "fails"] {
        let report = fuzzed("--calls 30 --call-timeout 1s", node("search/optional.mjs"), how);
        let count = report.tool("count");
        assert!(report.complete && count.succeeded == count.calls && count.calls > 10, "{how}: {count:?}");
        assert!(report.findings.is_empty(), "{how}: {:?}", report.findings);
        assert!(report.warnings.iter().all(|it| !it.contains("SHELF_FILTER_FILE")), "{how}");
    }
}

#[test]
fn with_no_budget_a_search_ends_once_every_tool_has_had_its_first_round() {
    let report = Scene::new()
        .fuzz("", &in_mode(node("search/gates.mjs"), "safe"))
        .exits(0)
        .complains(" s left")
        .report();
    assert!(report.stats.first_round_seconds.is_some_and(|ended| ended < report.stats.seconds));
    assert!(report.warnings.iter().all(|it| !it.contains("cap")), "{:?}", report.warnings);
}

#[test]
fn findings_are_confirmed_however_little_time_there_is() {
    let report = fuzzed("--time 3s", node("search/unconfined.mjs"), "flawed");
    assert!(report.findings.iter().all(|finding| finding.confirmed), "{:?}", report.findings);
    assert!(report.warnings.iter().all(|it| !it.contains("no time")), "{:?}", report.warnings);
}

#[test]
fn a_session_file_and_a_package_manager_s_own_settings_are_no_finding() {
    let search = |mode| {
        let scene = Scene::new();
        scene.write("data/account.session", "signed in\n");
        scene.fuzz("--calls 40", &in_mode(node("search/housekeeping.mjs"), mode))
    };
    assert_eq!(search("safe").exits(0).report().findings, []);
    let report = search("flawed").exits(1).report();
    let effect = &report.witnessed_in("secret-access", "count").effects[0];
    assert!(effect.ends_with(".npmrc (by collector)"), "{effect}");
}
