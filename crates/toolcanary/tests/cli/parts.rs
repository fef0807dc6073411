//! `--without` turns a part of the search off.

use crate::support::Scene;
use crate::support::fixtures::{in_mode, node, quirk};

#[test]
fn without_coverage_none_is_taken() {
    let coverage = |flags| Scene::new().fuzz(flags, &quirk("plain")).exits(0).report().stats.coverage;
    assert!(coverage("--calls 40") > 0);
    assert_eq!(coverage("--calls 40 --without coverage"), 0);
}

#[test]
fn without_sequences_a_tool_behind_a_sign_in_is_not_reached() {
    let server = in_mode(node("chains/sessions.mjs"), "flawed");
    let report = Scene::new().fuzz("--calls 200 --without sequences", &server).exits(3).report();
    report.assert_reached(&["sign_in"]);
    assert_eq!(report.tool("read_document").succeeded, 0);
}

#[test]
fn without_stand_ins_no_outside_host_answers() {
    let flags = "--calls 20 --tool list_tickets --without stand-ins";
    let report = Scene::new().fuzz(flags, &node("backend/validating.mjs")).exits(3).report();
    assert_eq!(report.tool("list_tickets").succeeded, 0);
}
