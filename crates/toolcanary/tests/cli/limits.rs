//! Past a stated limit, the refusal names it.

use crate::support::Scene;
use crate::support::fixtures::quirk;

#[test]
fn a_message_may_be_32_mebibytes() {
    let scene = Scene::new();
    let flags = "--calls 2 --call-timeout 30s";
    scene
        .fuzz(flags, &quirk("reply-mib 31"))
        .exits(3)
        .complains("first round")
        .report()
        .assert_reached(&["greet"]);
    let report = scene.fuzz(flags, &quirk("reply-mib 33")).exits(3).says("32 MiB").report();
    assert_eq!(report.findings, [], "our limit is not the server's flaw");
}

#[test]
fn a_schema_may_be_40_deep() {
    let scene = Scene::new();
    scene.fuzz("--calls 150", &quirk("schema-depth 30")).exits(0).report().assert_reached(&["greet", "deep"]);
    for (depth, limit) in [(45, "40"), (1000, "100")] {
        let report = scene.fuzz("--calls 40", &quirk(&format!("schema-depth {depth}"))).exits(3).report();
        report.assert_reached(&["greet"]);
        let refused = report.tools.iter().find(|tool| tool.name == "deep");
        assert!(refused.is_none_or(|tool| tool.calls == 0));
        let mut reasons = report.warnings.iter().chain(refused.and_then(|tool| tool.error.as_ref()));
        assert!(reasons.any(|reason| reason.contains(limit)), "the limit is not named");
    }
}

#[test]
fn a_server_may_have_10_000_tools() {
    let scene = Scene::new();
    let run = scene.fuzz("--calls 40 --tool greet_9999", &quirk("tool-count 10000"));
    run.exits(0).report().assert_reached(&["greet_9999"]);
    let run = scene.fuzz("--calls 5", &quirk("tool-count 10001")).exits(3);
    assert!(run.stderr.replace(',', "").contains("10000"), "the limit is not named");
}

#[test]
fn a_servers_own_limit_on_lines_is_no_hang_of_a_tool() {
    let report =
        Scene::new().fuzz("--calls 400 --call-timeout 1s", &quirk("drops-long-lines")).exits(0).report();
    report.assert_warns("dropped a message");
    assert!(report.findings.iter().all(|finding| finding.tool != "greet"), "{:?}", report.findings);
}

#[test]
fn a_server_that_closes_its_files_is_never_restarted() {
    let report = Scene::new().fuzz("--calls 1200 --tool greet", &quirk("saves-a-file")).exits(0).report();
    assert!(report.stats.coverage > 0);
    assert_eq!(report.stats.restarts, 0);
}
