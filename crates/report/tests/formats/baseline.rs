use toolcanary_report::{Baseline, FindingStatus, Report, Severity};

use crate::samples::{HOSTILE, filled_with, fuzzed, scanned};

pub type Change = fn(&mut Report);

/// Each keeps a run of `fuzzed` from saying anything about `read_note`.
pub const DOUBTS: [(&str, Change); 9] = [
    ("incomplete", |it| it.complete = false),
    ("untested", |it| it.error = Some("it died".into())),
    ("broken input", |it| it.errors.push("a.json:1: broken".into())),
    ("a replay", |it| it.verb = "replay".into()),
    ("a scan", |it| it.verb = "scan".into()),
    ("not reached", |it| it.tools[3].succeeded = 0),
    ("probes unsent", |it| it.tools[3].probes_sent -= 1),
    ("not chosen", |it| (it.partial, _) = (true, it.tools.remove(3))),
    ("already running", |it| {
        it.target.command = Vec::new();
        it.target.url = Some("http://localhost".into());
    }),
];

fn saved(report: &Report) -> Baseline {
    Baseline::parse(&Baseline::updated(None, report).to_text()).unwrap()
}

/// What a later run calls fixed when one finding is gone. Updating must agree.
fn fixed_without(mut report: Report, gone: usize, change: Change) -> Vec<String> {
    let baseline = saved(&report);
    let id = report.findings.remove(gone).id;
    change(&mut report);
    baseline.apply(&mut report);
    assert_eq!(Baseline::updated(Some(&baseline), &report).to_text().contains(&id), report.fixed.is_empty());
    report.fixed
}

#[test]
fn only_what_is_new_or_worse_fails() {
    let mut known = fuzzed();
    known.findings.remove(0);
    let baseline = saved(&known);
    let mut report = fuzzed();
    report.findings[2].severity = Severity::Medium;
    baseline.apply(&mut report);
    assert_eq!(
        Vec::from_iter(report.findings.iter().map(|it| it.status)),
        [FindingStatus::New, FindingStatus::Baselined, FindingStatus::New]
    );
    assert_eq!(report.findings[2].notes, ["The baseline accepts it only as low."]);

    Baseline::updated(Some(&baseline), &report).apply(&mut report);
    assert!(!report.has_findings_from(Severity::Info));
}

#[test]
fn a_finding_that_was_looked_for_and_is_gone_is_fixed() {
    let id = &fuzzed().findings[1].id;
    assert_eq!(fixed_without(fuzzed(), 1, |_| {}), [format!("{id} path-escape read_note /name")]);
    assert_eq!(fixed_without(fuzzed(), 1, |it| it.tools[0].succeeded = 0).len(), 1);
    assert_eq!(fixed_without(scanned(), 0, |_| {}).len(), 1);
    assert_eq!(fixed_without(scanned(), 1, |it| drop(it.inventory.remove(1))).len(), 1);
}

#[test]
fn a_run_that_did_not_look_fixes_nothing() {
    let another: (&str, Change) = ("another target", |it| it.target.name = "other".into());
    for (doubt, change) in DOUBTS.into_iter().chain([another]) {
        assert_eq!(fixed_without(fuzzed(), 1, change), [""; 0], "{doubt}");
    }
    assert_eq!(fixed_without(scanned(), 0, another.1), [""; 0]);
    assert_eq!(fixed_without(scanned(), 0, |it| it.inventory[0].tools = None), [""; 0]);
    assert_eq!(fixed_without(scanned(), 1, |it| drop(it.inventory.drain(..2))), [""; 0]);
}

#[test]
fn a_chain_needs_each_of_its_tools_and_a_finding_about_the_server_needs_all() {
    assert_eq!(fixed_without(fuzzed(), 0, |it| it.tools[0].succeeded = 0), [""; 0]);
    let mut report = fuzzed();
    report.findings[2].tool.clear();
    assert_eq!(fixed_without(report.clone(), 2, |it| drop(it.tools.remove(0))), [""; 0]);
    assert_eq!(fixed_without(report, 2, |_| {}).len(), 1);
}

#[test]
fn only_a_run_that_looked_lowers_a_severity() {
    let baseline = saved(&fuzzed());
    let mut report = fuzzed();
    (report.findings[1].severity, report.complete) = (Severity::Low, false);
    assert_eq!(Baseline::updated(Some(&baseline), &report), baseline);
    report.complete = true;
    assert!(!Baseline::updated(Some(&baseline), &report).to_text().contains("high"));
}

#[test]
fn a_suppressed_finding_is_not_added() {
    let mut report = fuzzed();
    report.findings[0].status = FindingStatus::Suppressed;
    assert!(!saved(&report).to_text().contains(&report.findings[0].id));
}

#[test]
fn the_file_does_not_depend_on_order_or_evidence() {
    let mut other = fuzzed();
    other.findings.reverse();
    (other.findings[0].message, other.findings[1].effects) = ("Other.".into(), Vec::new());
    let first = Baseline::updated(Some(&saved(&scanned())), &fuzzed());
    assert_eq!(first.to_text(), Baseline::updated(Some(&saved(&other)), &scanned()).to_text());
}

#[test]
fn files_are_read_as_people_save_them_and_bad_ones_are_explained() {
    let baseline = saved(&filled_with(&HOSTILE.concat()));
    let resaved = format!("\u{feff}{}", baseline.to_text().replace('\n', "\r\n"));
    assert_eq!(Baseline::parse(&resaved).unwrap(), baseline);
    let error = |text: &str| Baseline::parse(text).unwrap_err().to_string();
    assert!(error("{\n<<<<<<< ours").contains("line 2"));
    assert!(error(r#"{"format_version": 2}"#).contains("format version 2"));
    assert!(error(&serde_json::to_string(&fuzzed()).unwrap()).starts_with("it is not a baseline"));
}

#[test]
fn new_behaviour_is_fixed_only_by_a_run_that_compares() {
    let mut report = fuzzed();
    report.findings[1].check = "new-behaviour".into();
    assert_eq!(fixed_without(report.clone(), 1, |_| {}).len(), 0);
    assert_eq!(fixed_without(report, 1, |it| it.compared = true).len(), 1);
}
