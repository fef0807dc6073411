//! Flaws that no plain probe of a listed tool's argument shows.

use crate::support::fixtures::{in_mode, python};
use crate::support::{Scene, words};

#[test]
fn operations_resources_patterns_and_logs_are_probed() {
    let (scene, server) = (Scene::new(), in_mode(python("mcp1", "search/indirect.py"), "flawed"));
    let report = scene.fuzz("--calls 600", &server).exits(1).report();
    report.witnessed_in("sql-injection", "resource:tables://{part1}/{part2}");
    report.witnessed("slow-input", "count_matches", "/pattern");
    assert_eq!(report.shows("secret-leak", "greet").severity, "low");
    let finding = report.witnessed("path-escape", "perform", "/settings/path");
    assert_eq!(finding.calls[0].arguments["operation"], "note.read");
    scene.run(&format!("replay {}", finding.id), &[]).exits(1);
}

#[test]
fn one_operation_can_be_named() {
    let server = in_mode(python("mcp1", "search/indirect.py"), "flawed");
    let report = Scene::new().fuzz("--calls 60 --tool perform[text.upper]", &server).exits(0).report();
    report.assert_reached(&["perform[text.upper]"]);
}

#[test]
fn their_twins_are_clean() {
    let server = in_mode(python("mcp1", "search/indirect.py"), "safe");
    let report = Scene::new().fuzz("--calls 600", &server).exits(0).report();
    report.assert_reached(&["perform", "count_matches", "greet"]);
    assert!(
        report.findings.iter().all(|it| !it.is_alarm() && it.check != "secret-leak"),
        "{:#?}",
        report.findings
    );
}

#[test]
fn a_promise_to_only_read_is_held_to() {
    for (mode, severity) in [("prefix", Some("high")), ("unchecked", Some("medium")), ("safe", None)] {
        let server = in_mode(python("mcp1", "backend/read-only.py"), mode);
        let run = Scene::new().fuzz("--calls 250 -v", &server).exits(severity.is_some().into());
        // The check reads all five replies, so no cut of the five calls is tried on a server of its own.
        assert!((1..8).contains(&run.stderr.matches("started a sandbox").count()), "{mode}");
        let report = run.report();
        let found = report.findings.iter().find(|it| it.check == "restriction-bypass");
        assert_eq!(found.map(|it| it.severity.as_str()), severity, "{mode}");
    }
}

#[test]
fn a_reply_from_a_cache_is_no_refusal() {
    let scene = Scene::new();
    let server = r#"
        import { reply, serve, tool } from "./wire.mjs";
        const pages = new Map();
        async function show({ url }) {
          const { origin, pathname } = new URL(url);
          const key = origin + pathname, state = pages.has(key) ? "kept" : "new";
          if (state === "new") pages.set(key, await (await fetch(key)).text());
          return reply(`[${state}] ${pages.get(key)}`);
        }
        serve({ tools: [tool("show_page", "Shows the page at a URL.", ["url"], show)] });"#;
    scene.copy_fixture("plain", "project");
    scene.write("project/server.mjs", server);
    let report = scene.fuzz("--calls 200", &words("node project/server.mjs")).exits(1).report();
    assert!(report.findings.iter().all(|it| it.check != "restriction-bypass"), "{:#?}", report.findings);
}
