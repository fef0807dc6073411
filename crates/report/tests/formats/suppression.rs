use serde_json::{Value, json};
use toolcanary_report::{Baseline, FindingStatus, Report, Suppression, suppress};

use crate::baseline::DOUBTS;
use crate::samples::{fuzzed, scanned};

fn parsed(mut rule: Value) -> Result<Suppression, String> {
    rule.as_object_mut().unwrap().entry("reason").or_insert("It is meant to.".into());
    serde_json::from_value(rule).map_err(|error| error.to_string())
}

fn under(rule: Value, mut report: Report) -> Report {
    suppress(&mut report, &[parsed(rule).unwrap()], "2030-06-15");
    report
}

fn suppressed(report: &Report) -> Vec<usize> {
    (0..report.findings.len())
        .filter(|index| report.findings[*index].status == FindingStatus::Suppressed)
        .collect()
}

#[test]
fn every_given_part_must_match() {
    let cases: [(Value, Report, &[usize]); 7] = [
        (json!({"id": fuzzed().findings[0].id}), fuzzed(), &[0]),
        (json!({"check": "path-escape", "tool": "read_note"}), fuzzed(), &[1]),
        (json!({"check": "path-escape", "tool": "announce"}), fuzzed(), &[]),
        (json!({"check": "path-escape", "tool": "read_note", "server": "project-notes"}), fuzzed(), &[1]),
        (json!({"check": "path-escape", "tool": "read_note", "server": "other"}), fuzzed(), &[]),
        (json!({"check": "path-escape", "tool": "read_note", "verb": "scan"}), fuzzed(), &[]),
        (json!({"check": "poisoned-text", "server": "wiki"}), scanned(), &[1]),
    ];
    for (rule, report, expected) in cases {
        assert_eq!(suppressed(&under(rule.clone(), report)), expected, "{rule}");
    }
}

#[test]
fn it_applies_through_its_last_day_and_then_warns() {
    let until = |date| under(json!({"check": "path-escape", "tool": "read_note", "expires": date}), fuzzed());
    let (current, expired) = (until("2030-06-15"), until("2030-06-14"));
    assert_eq!((current.findings[1].reason.as_str(), current.warnings.len()), ("It is meant to.", 0));
    assert!(suppressed(&expired).is_empty());
    let warning = "The suppression of path-escape read_note expired on 2030-06-14, and no longer applies.";
    assert_eq!(expired.warnings, [warning]);
}

#[test]
fn it_outranks_the_baseline_in_either_order() {
    let rule = json!({"id": fuzzed().findings[0].id});
    let baseline = Baseline::updated(None, &fuzzed());
    let mut before = fuzzed();
    let mut after = under(rule.clone(), fuzzed());
    baseline.apply(&mut before);
    baseline.apply(&mut after);
    assert_eq!([suppressed(&under(rule, before)), suppressed(&after)], [[0], [0]]);
    assert!(after.fixed.is_empty());
}

#[test]
fn it_is_stale_only_where_the_run_looked() {
    let is_stale =
        |rule: &Value, report| under(rule.clone(), report).warnings.iter().any(|it| it.contains("stale"));
    for rule in [json!({"check": "crash", "tool": "read_note"}), json!({"id": "0123456789ab"})] {
        assert!(is_stale(&rule, fuzzed()));
        for (doubt, change) in DOUBTS {
            let mut report = fuzzed();
            change(&mut report);
            assert!(!is_stale(&rule, report), "{doubt}: {rule}");
        }
    }
    assert!(!is_stale(&json!({"id": "0123456789ab", "verb": "scan"}), fuzzed()));
    assert!(!is_stale(&json!({"id": "0123456789ab", "server": "other"}), fuzzed()));
    for (server, expected) in [("weather", true), ("release", true), ("wiki", false), ("other", false)] {
        assert_eq!(is_stale(&json!({"check": "shadow", "server": server}), scanned()), expected, "{server}");
    }
}

#[test]
fn a_bad_one_is_refused_with_its_cause() {
    let cases = [
        (json!({"check": "crash"}), "needs an `id`"),
        (json!({"tool": "a"}), "needs an `id`"),
        (json!({"id": "1", "reason": " "}), "must not be empty"),
        (json!({"id": "1", "until": "2030-01-01"}), "unknown field `until`"),
        (json!({"id": "1", "verb": "fuz"}), "`verb` must be"),
    ];
    for (rule, cause) in cases {
        assert!(parsed(rule).unwrap_err().contains(cause), "{cause}");
    }
    assert!(
        serde_json::from_value::<Suppression>(json!({"id": "1"})).unwrap_err().to_string().contains("reason")
    );
    for date in ["2030-1-5", "2030-02-29", "2030-13-01", "01-01-2030", "2030-01-01-x", "soon", ""] {
        assert!(
            parsed(json!({"id": "1", "expires": date})).unwrap_err().contains("must be a date"),
            "{date}"
        );
    }
    assert!(parsed(json!({"id": "1", "expires": "2032-02-29"})).is_ok());
}
