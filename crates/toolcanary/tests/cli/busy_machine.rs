//! A server that gets only part of a core has the same findings.

use crate::support::Scene;
use crate::support::fixtures::node;

#[test]
fn a_cost_is_measured_in_full_when_it_outlasts_the_wait_for_a_reply() {
    let flags = "--calls 200 --call-timeout 500ms --tool check_name";
    let report = Scene::new().fuzz(flags, &node("plain/crowded.mjs")).exits(1).report();
    assert!(report.shows("slow-input", "check_name").confirmed);
}

#[test]
fn a_slow_death_from_a_malformed_message_is_no_hang() {
    let report =
        Scene::new().fuzz("--calls 20 --call-timeout 500ms", &node("plain/crowded.mjs")).exits(3).report();
    assert!(!report.findings.is_empty());
    assert!(report.findings.iter().all(|finding| finding.check == "crash"), "{:?}", report.findings);
}
