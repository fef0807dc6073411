//! Findings of one cause share a `cause_id`, and are shown once.

use std::collections::BTreeSet;

use crate::support::fixtures::node;
use crate::support::{Scene, fuzz_arguments, snapshot};

const FLAGS: &str = "--calls 400";

#[test]
fn findings_that_share_a_line_or_a_missing_check_share_a_cause() {
    let scene = Scene::new();
    let report = scene.fuzz("--calls 1500", &node("search/unconfined.mjs")).exits(1).report();
    // One tool's reply names /bin/true, and another is then told to write it. That earns no copy of its folder.
    for (path, stored) in snapshot(&scene.path(".toolcanary")) {
        assert!(!String::from_utf8_lossy(&stored).contains("\"/usr/bin\""), "{}", path.display());
    }
    let cause = |check, tool| report.witnessed_in(check, tool).cause_id.clone().unwrap();
    let paths = cause("path-escape", "read_page");
    for tool in ["read_page", "count_lines", "write_page"] {
        assert_eq!([cause("path-escape", tool), cause("symlink-escape", tool)], [paths.as_str(); 2]);
    }
    assert_eq!(cause("shell-injection", "greet"), cause("shell-injection", "thank"));
    assert_eq!(cause("shell-injection", "greet"), cause("environment-control", "greet"));
    assert_ne!(cause("shell-injection", "greet"), cause("shell-injection", "shout"));
    let alarms = report.findings.iter().filter(|finding| finding.is_alarm());
    assert_eq!(alarms.map(|it| &it.cause_id).collect::<BTreeSet<_>>().len(), 3);
}

#[test]
fn a_cause_is_shown_once_and_each_of_its_places_can_be_accepted() {
    let (scene, server) = (Scene::new(), node("search/unconfined.mjs"));
    let text = scene.run(&fuzz_arguments(FLAGS), &server).exits(1).says("2 critical, 1 high").stdout;
    let report =
        scene.fuzz(&format!("{FLAGS} --baseline known.json --update-baseline"), &server).exits(0).report();
    let baseline = std::fs::read_to_string(scene.path("known.json")).unwrap();
    for finding in &report.findings {
        assert!(text.contains(&finding.id) && text.contains(&finding.message), "{finding:?} in {text}");
        assert!(baseline.contains(&finding.id));
    }
}
