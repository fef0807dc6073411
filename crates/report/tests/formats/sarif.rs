use std::path::Path;

use serde_json::{Value, json};
use toolcanary_report::{Format, Report, Style, render};

use crate::readers::{test_env, violations};
use crate::samples::{HOSTILE, filled_with, full, fuzzed, line, rendered, scanned, with_unreached_tool};

fn run_of(report: &Report) -> Value {
    serde_json::from_str::<Value>(&rendered(report, Format::SarifAll)).unwrap()["runs"][0].take()
}

fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn anchors(report: &Report) -> Vec<String> {
    let places = each(&run_of(report)["results"], "/locations/0/physicalLocation");
    let anchor = |it: &Value| {
        format!("{}:{}", it["artifactLocation"]["uri"].as_str().unwrap(), it["region"]["startLine"])
    };
    places.as_array().unwrap().iter().map(anchor).collect()
}

#[test]
fn it_meets_the_official_schema() {
    let schema = test_env().join("sarif-schema-2.1.0.json");
    let reports = [Report::new(Vec::new()), scanned(), full(), filled_with(&HOSTILE.concat())];
    let without_checks = render(&full(), Format::SarifAll, Style::Plain, &[]);
    for sarif in reports.iter().map(|report| rendered(report, Format::SarifAll)).chain([without_checks]) {
        assert_eq!(violations(&schema, &sarif), [""; 0]);
    }
    let wrong = rendered(&fuzzed(), Format::SarifAll).replace("announce.js\"", "an nounce.js\"");
    assert_eq!(violations(&schema, &wrong).len(), 1);
}

#[test]
fn rules_have_what_github_needs() {
    let run = run_of(&full());
    let rules = &run["tool"]["driver"]["rules"];
    assert_eq!(each(rules, "/id"), json!(["error-leak", "path-escape", "poisoned-text", "shell-injection"]));
    assert_eq!(each(rules, "/properties/security-severity"), json!(["2.0", "8.0", "8.0", "9.5"]));
    assert_eq!(rules[1]["properties"]["tags"], json!(["security", "external/cwe/cwe-022"]));
    assert_eq!(rules[0]["shortDescription"]["text"], "A reply holds a stack trace.");
    assert_eq!(
        rules[0]["fullDescription"]["text"],
        "A reply holds a stack trace. A marker's effect is seen."
    );
    assert_eq!(rules[0]["help"]["text"], "Log it instead.");
    for result in run["results"].as_array().unwrap() {
        assert_eq!(rules[result["ruleIndex"].as_u64().unwrap() as usize]["id"], result["ruleId"]);
    }
}

#[test]
fn the_anchor_is_the_best_place_inside_the_repository() {
    let mut report = fuzzed();
    assert_eq!(anchors(&report), ["src/announce.js:41", "src/tools.js:30", "server.js:1"]);
    for outside in ["/usr/lib/a.js", "../a.js", "~/.cursor/mcp.json", "node_modules/a/a.js", "C:/a.js", ""] {
        report.findings[0].source = line(outside, 7, "");
        assert_eq!(anchors(&report)[0], "src/tools.js:12", "{outside}");
    }
    report.findings[0].source = line("/project/my src/é#.js", 0, "");
    report.target.entry = Some("/project-two/server.js".into());
    report.make_paths_relative(Path::new("/project"));
    assert_eq!(anchors(&report), ["my%20src/%C3%A9%23.js:1", "src/tools.js:30", "toolcanary.toml:1"]);
}

#[test]
fn fingerprints_are_distinct_and_outlast_edits() {
    let prints =
        |report: &Report| each(&run_of(report)["results"], "/partialFingerprints/primaryLocationLineHash");
    let mut edited = fuzzed();
    (edited.findings[0].source, edited.findings[0].message) = (line("b.js", 2, "other"), "Other.".into());
    assert_eq!(prints(&edited), prints(&fuzzed()));
    edited.findings[1].id = edited.findings[0].id.clone();
    assert_ne!(prints(&edited)[0], prints(&edited)[1]);
}

#[test]
fn accepted_findings_are_marked() {
    let results = &run_of(&full())["results"];
    assert_eq!(each(results, "/baselineState"), json!(["new", "new", "new", "unchanged", "new"]));
    assert_eq!(
        each(results, "/suppressions/0/justification"),
        json!([null, null, null, null, "It is internal."])
    );
}

#[test]
fn the_invocation_shows_what_was_left_untested() {
    let invocation = |report: &Report| {
        let invocation = &run_of(report)["invocations"][0];
        json!([invocation["executionSuccessful"], each(&invocation["toolExecutionNotifications"], "/level")])
    };
    assert_eq!(invocation(&fuzzed()), json!([true, []]));
    assert_eq!(invocation(&with_unreached_tool(fuzzed())), json!([true, ["warning"]]));
    let faults: [fn(&mut Report); 3] =
        [|it| it.complete = false, |it| it.error = Some("died".into()), |it| it.errors.push("a:1".into())];
    for fault in faults {
        let mut report = fuzzed();
        fault(&mut report);
        assert_eq!(invocation(&report), json!([false, ["error"]]));
    }
}

#[test]
fn messages_hold_no_links_or_placeholders() {
    let run = run_of(&filled_with(r"[a](1) \[b\](2) {0}"));
    let notifications = &run["invocations"][0]["toolExecutionNotifications"];
    for list in [&run["results"], notifications] {
        for text in each(list, "/message/text").as_array().unwrap() {
            let text = text.as_str().unwrap();
            let is_all_ours = ["incomplete", "Tested ", "This is only"].iter().any(|it| text.starts_with(it));
            assert!(is_all_ours || text.contains(r"\[a\](1) \\\[b\\\](2) {{0}}"), "{text}");
            let rest = [r"\\", r"\[", r"\]", "{{", "}}"]
                .iter()
                .fold(text.to_owned(), |text, it| text.replace(it, ""));
            assert!(!rest.contains(['[', ']', '{', '}']), "{text}");
        }
    }
}
