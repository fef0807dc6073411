use toolcanary_report::{FindingStatus, Format, Report, Severity};

use crate::readers::{Element, read};
use crate::samples::{HOSTILE, filled_with, fuzzed, rendered, scanned, with_unreached_tool};

fn parsed(report: &Report) -> Element {
    read(&["xml"], &rendered(report, Format::Junit))
}

/// Failures, errors and skips, once the stated totals have been held against the cases.
fn outcomes(report: &Report) -> [usize; 3] {
    let root = parsed(report);
    let [tests, failures, errors, skipped] =
        [("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")].map(
            |(total, tag)| {
                let count = root.tagged(tag).len();
                assert_eq!(
                    [&root.attributes[total], &root.children[0].attributes[total]],
                    [&count.to_string(); 2]
                );
                count
            },
        );
    assert!(tests > 0);
    [failures, errors, skipped]
}

#[test]
fn failures_follow_the_threshold() {
    let mut report = fuzzed();
    for (level, failures) in [(None, 2), (Some(Severity::Low), 3), (Some(Severity::Critical), 1)] {
        report.fail_on = level;
        assert_eq!(outcomes(&report), [failures, 0, 0]);
    }
}

#[test]
fn accepted_findings_and_unreached_tools_are_skipped() {
    let mut report = with_unreached_tool(fuzzed());
    (report.findings[0].status, report.findings[1].status) =
        (FindingStatus::Baselined, FindingStatus::Suppressed);
    assert!(!report.has_findings_from(Severity::Medium));
    assert_eq!(outcomes(&report), [0, 0, 3]);
}

#[test]
fn an_untested_broken_or_incomplete_run_is_an_error() {
    let mut report = scanned();
    report.findings.clear();
    assert_eq!(outcomes(&report), [0, 0, 0]);
    report.error = Some("it did not start".into());
    report.complete = false;
    report.errors.push("a.json:1: broken".into());
    assert_eq!(outcomes(&report), [0, 3, 0]);
}

#[test]
fn hostile_text_stays_text() {
    let root = parsed(&filled_with(&HOSTILE.concat()));
    assert_eq!(root.skeleton(&[]), parsed(&filled_with("plain")).skeleton(&[]));
    let failure = root.tagged("failure")[0];
    assert!(failure.attributes["message"].contains(HOSTILE[0]) && failure.text.contains(HOSTILE[0]));
    assert!(failure.text.contains(r"\u{fffe}\u{ffff}"));
}
