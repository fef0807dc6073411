//! Tools that run only as tasks, under the extension of 2026-07-28.

use crate::support::Scene;
use crate::support::fixtures::{in_mode, node};

#[test]
fn a_flaw_behind_a_task_and_its_input_is_found_on_both_transports() {
    for transport in ["stdio", "http"] {
        let flags = "--calls 24 --tool read_report --tool get_broken --tool get_dropped";
        let report = Scene::new().fuzz(flags, &in_mode(node("plain/tasks.mjs"), transport)).exits(1).report();
        report.witnessed("path-escape", "read_report", "/path");
        report.assert_reached(&["read_report"]);
        assert!(report.findings.iter().all(|it| it.check != "protocol-violation"), "{transport}");
        for (tool, error) in
            [("get_broken", "The printer is off"), ("get_dropped", "without a result: Nobody wanted it")]
        {
            assert!(
                report.tool(tool).error.as_ref().is_some_and(|it| it.contains(error)),
                "{tool} on {transport}"
            );
        }
    }
}
