use toolcanary_report::{Finding, FindingStatus, Format, Report, Severity};

use crate::samples::{FORMATS, fuzzed, rendered};

const OTHER_MESSAGE: &str = "A link makes the tool read a file outside.";

/// The sample's path escape, with two more places of its cause: one that reads the same, and one that does not.
fn with_one_cause() -> Report {
    let mut report = fuzzed();
    report.findings[1].set_cause("project-notes", "paths");
    let at =
        |tool: &str| Finding { id: format!("id-{tool}"), tool: tool.into(), ..report.findings[1].clone() };
    let milder = Finding { severity: Severity::Medium, message: OTHER_MESSAGE.into(), ..at("show") };
    let alike = at("copy");
    report.findings.insert(0, milder);
    report.findings.push(alike);
    report
}

#[test]
fn every_format_but_json_shows_a_cause_once_with_its_places() {
    let report = with_one_cause();
    for format in FORMATS {
        let output = rendered(&report, format);
        let shown = output.matches("read the contents of").count();
        assert_eq!(shown, if format == Format::Json { 3 } else { 1 }, "{format:?}");
        for told in ["id-show", "id-copy", OTHER_MESSAGE] {
            assert!(output.contains(told), "{format:?} lacks {told}");
        }
    }
}

#[test]
fn the_gravest_leads_and_only_its_own_message_is_also_in() {
    let text = rendered(&with_one_cause(), Format::Text);
    let places = format!(
        "  also in copy /name (id-copy)\n  causes  medium[path-escape] {OTHER_MESSAGE}\n            in show /name (id-show)\n"
    );
    assert!(text.starts_with("high[path-escape] read_note /name") && text.contains(&places), "{text}");
    assert!(text.contains("Findings: 1 critical, 1 high, 1 low, in 5 places."), "{text}");
}

#[test]
fn minor_findings_with_different_messages_stay_apart() {
    let mut report = fuzzed();
    let other = Finding { message: "An error gives away a path.".into(), ..report.findings[2].clone() };
    report.findings.push(other);
    let text = rendered(&report, Format::Text);
    assert!(text.contains("gives away a path") && !text.contains("also in"), "{text}");
}

#[test]
fn a_new_place_of_an_accepted_cause_is_shown_in_full() {
    let mut report = with_one_cause();
    for finding in &mut report.findings[1..] {
        finding.status = FindingStatus::Baselined;
    }
    let text = rendered(&report, Format::Text);
    assert!(
        text.starts_with("medium[path-escape] show /name") && text.contains("/name and 1 more"),
        "{text}"
    );
}
