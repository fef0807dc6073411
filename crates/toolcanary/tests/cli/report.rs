//! What a report holds, that it repeats, and that a server's text stays text.

use std::collections::BTreeSet;
use std::fs;

use crate::support::fixtures::{elusive, notes, quirk};
use crate::support::{Finding, Report, Scene, WORKSPACE, fuzz_arguments, snapshot};

#[test]
fn the_json_report_proves_each_finding_and_the_workspace_is_unwritten() {
    let scene = Scene::new();
    let before = snapshot(&scene.path(WORKSPACE));
    let report = scene.fuzz("--calls 750", &notes("flawed")).exits(1).report();

    report.assert_reached(&["read_note", "replace_note"]);
    assert!(snapshot(&scene.path(WORKSPACE)) == before, "the original workspace was written");
    assert_eq!((report.format_version, report.complete), (1, true));
    assert!(report.target["command"].to_string().contains("notes.mjs"));
    assert!((1..=750).contains(&report.stats.calls) && report.stats.seconds > 0.0);
    assert_eq!(report.tools.iter().map(|tool| tool.calls).sum::<u64>(), report.stats.calls);
    assert!(report.tools.iter().all(|tool| tool.probes_planned > 0 && tool.probes_sent > 0));

    for tool in ["read_note", "replace_note"] {
        let finding = report.witnessed("path-escape", tool, "/path");
        assert!(finding.confirmed && !finding.message.is_empty() && !finding.effects.is_empty());
        assert_eq!(finding.calls.len(), 1, "one call is enough");
        assert_eq!(finding.calls[0].tool, tool);
        assert!(finding.replay.contains(&finding.id));
        assert!(scene.path(&format!(".toolcanary/findings/{}.json", finding.id)).is_file());
    }
    let places: BTreeSet<_> = report.findings.iter().map(|f| (&f.check, &f.tool, &f.argument)).collect();
    assert_eq!(places.len(), report.findings.len(), "one finding for each check, tool and argument");
    assert!(
        fs::read_to_string(scene.path(".toolcanary/.gitignore")).unwrap().lines().any(|line| line == "*")
    );
}

#[test]
fn the_text_report_shows_calls_replay_and_tools() {
    let run = Scene::new().run(&fuzz_arguments("--calls 40"), &notes("flawed")).exits(1);
    for part in ["path-escape", "read_note", "replace_note", "toolcanary replay "] {
        assert!(run.stdout.contains(part), "the report lacks {part:?}");
    }
}

#[test]
fn output_goes_to_a_file_when_asked() {
    let scene = Scene::new();
    let run = scene.fuzz("--calls 40 --output report.json", &quirk("plain")).exits(0);
    assert_eq!(run.stdout, "");
    let report: Report = serde_json::from_slice(&fs::read(scene.path("report.json")).unwrap()).unwrap();
    report.assert_reached(&["greet"]);
}

#[test]
fn tool_narrows_the_search() {
    let run = Scene::new().fuzz("--calls 40 --tool second", &quirk("paged"));
    let report = run.exits(0).report();
    report.assert_reached(&["second"]);
    assert!(report.tools.iter().all(|tool| tool.name == "second" || tool.calls == 0));
}

#[test]
fn the_same_seed_gives_the_same_findings_and_any_seed_the_same_ids() {
    let scene = Scene::new();
    let search = |flags: &str| {
        let arguments =
            format!("fuzz --fresh --workspace data --tool read_note --calls 60 --format json {flags}");
        scene.run(&arguments, &notes("flawed")).exits(1).report()
    };
    let first = search("--seed 7 --jobs 1");
    assert_eq!(first.findings, search("--seed 7 --jobs 1").findings);

    let other = search("--seed 8 --jobs 2");
    let [first, other]: [&Finding; 2] =
        [&first, &other].map(|report| report.witnessed("path-escape", "read_note", "/path"));
    assert_eq!(first.id, other.id);
}

#[test]
fn text_from_a_server_cannot_drive_the_terminal() {
    let drives_terminal = |c: char| (c.is_control() && c != '\n' && c != '\t') || c == '\u{202e}';
    for (mode, status, shown) in [("escapes", 1, "Out of order"), ("dies-loudly", 3, "NOTES_TOKEN")] {
        for format in ["text", "json"] {
            let arguments = fuzz_arguments(&format!("--calls 60 --format {format}"));
            let run = Scene::new().run(&arguments, &quirk(mode)).exits(status).says(shown);
            let found = run.stdout.chars().chain(run.stderr.chars()).find(|&c| drives_terminal(c));
            assert_eq!(found, None, "in mode {mode}, as {format}");
        }
    }
}

#[test]
fn a_line_break_in_a_name_starts_no_line() {
    let scene = Scene::new();
    let server = elusive("forged-lines");
    let found = scene.fuzz("--calls 200", &server).exits(1).report();
    let id = &found.witnessed_in("shell-injection", "check_host\nFORGED").id;
    let runs = [
        scene.run(&fuzz_arguments("--calls 200"), &server),
        scene.run(&fuzz_arguments("--tool other"), &server),
        scene.run("scan", &server),
        scene.run(&format!("replay {id}"), &[]),
        scene.run(&format!("replay {id}"), &elusive("steady")),
    ];
    for run in runs {
        let shown = run.stdout + &run.stderr;
        assert!(shown.contains(r"\nFORGED"), "{shown}");
        assert!(!shown.lines().any(|line| line.trim_start().starts_with("FORGED")), "{shown}");
    }
}
