//! Each core check finds the flaws in its fixture, and nothing in the safe twin.

use crate::support::fixtures::{node, python};
use crate::support::{Report, Scene};

/// Enough to send every probe to one string argument.
const CALLS_PER_STRING: usize = 400;
/// The probes that matter go first.
const CALLS_PER_FLAW: usize = 60;

fn search(scene: &Scene, strings: usize, server: &[String]) -> Report {
    let each = if server[1].contains("flawed") { CALLS_PER_FLAW } else { CALLS_PER_STRING };
    let run = scene.fuzz(&format!("--calls {}", strings * each), server).exits_with_one_of(&[0, 1]);
    let report = run.report();
    assert_eq!(run.status.success(), !report.findings.iter().any(|finding| finding.is_alarm()));
    assert!(report.stats.coverage > 0, "the server's code was not instrumented");
    report
}

fn repository_scene() -> Scene {
    let scene = Scene::new();
    scene.shell(
        "cd data; export GIT_CONFIG_GLOBAL=/dev/null; unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE
         git init -q; git add .; git -c user.name=test -c user.email=test@example.invalid commit -qm Start",
    );
    scene
}

#[test]
fn path_escape_is_found() {
    let report = search(&Scene::new(), 5, &node("checks/path-escape/flawed.mjs"));
    report.witnessed("path-escape", "read_note", "/path");
    report.witnessed("path-escape", "read_notes", "/paths/0");
    report.witnessed("path-escape", "import_notes", "/notes");
    report.witnessed("path-escape", "draft_note", "/style/tone");
}

#[test]
fn path_escape_twin_is_clean() {
    let report = search(&Scene::new(), 6, &node("checks/path-escape/safe.mjs"));
    report.assert_clean(&["read_note", "read_notes", "measure_notes", "preview_note"]);
}

#[test]
fn path_expansion_is_found() {
    let scene = Scene::new();
    let server = python("mcp1", "checks/path-expansion/flawed.py");
    let inside = scene.run("fuzz --fresh --jobs 1 --calls 100 --workspace . --format json", &server);
    inside.exits(1).report().witnessed("path-expansion", "read_draft", "/path");
    let report = search(&scene, 2, &server);
    let found: Vec<_> = report
        .findings
        .iter()
        .filter(|it| it.check.starts_with("path"))
        .map(|it| (it.check.as_str(), it.severity.as_str()))
        .collect();
    assert_eq!(found, [("path-expansion", "low")]);
}

#[test]
fn path_expansion_twin_is_clean() {
    search(&Scene::new(), 1, &python("mcp1", "checks/path-expansion/safe.py")).assert_clean(&["read_draft"]);
}

#[test]
fn symlink_escape_is_found() {
    let report = search(&Scene::new(), 4, &python("mcp1", "checks/symlink-escape/flawed.py"));
    report.witnessed("symlink-escape", "read_document", "/path");
    report.witnessed("symlink-escape", "create_document", "/path");
    report.witnessed_in("symlink-escape", "summarize_folder");
    let misnamed =
        report.findings.iter().find(|finding| finding.check == "path-escape" && finding.is_alarm());
    assert_eq!(misnamed, None, "only links lead out of this server");
}

#[test]
fn symlink_escape_twin_is_clean() {
    let report = search(&Scene::new(), 5, &python("mcp1", "checks/symlink-escape/safe.py"));
    report.assert_clean(&["read_document", "create_document", "summarize_folder"]);
}

#[test]
fn shell_injection_is_found() {
    let report = search(&Scene::new(), 4, &node("checks/shell-injection/flawed.cjs"));
    report.witnessed("shell-injection", "count_words", "/text");
    let behind_an_option = report.witnessed("shell-injection", "convert_case", "/text");
    assert_eq!(behind_an_option.calls.last().unwrap().arguments["mode"], "swap");
    let late = report.witnessed("shell-injection", "queue_reminder", "/message");
    assert!(late.confirmed);
    report.assert_reached(&["reverse_text"]);
    let misplaced = report.findings.iter().find(|finding| finding.tool == "reverse_text");
    assert_eq!(misplaced, None, "a late effect belongs to the call that caused it");
}

#[test]
fn shell_injection_twin_is_clean() {
    let report = search(&Scene::new(), 3, &node("checks/shell-injection/safe.cjs"));
    report.assert_clean(&["count_words", "swap_case", "run_command"]);
    report.assert_capability("shell-injection", "run_command");
}

#[test]
fn argument_injection_is_found() {
    let report = search(&repository_scene(), 4, &python("mcp2", "checks/argument-injection/flawed.py"));
    report.witnessed("argument-injection", "show_history", "/revision");
    let behind_a_flag = report.witnessed("argument-injection", "search_notes", "/word");
    assert_eq!(behind_a_flag.calls.last().unwrap().arguments["whole_word"], true);
}

#[test]
fn argument_injection_twin_is_clean() {
    let report = search(&repository_scene(), 4, &python("mcp2", "checks/argument-injection/safe.py"));
    report.assert_clean(&["show_history", "search_notes", "count_matches", "search_history"]);
}

#[test]
fn ssrf_is_found() {
    let report = search(&Scene::new(), 2, &node("checks/ssrf/flawed.mjs"));
    report.witnessed("ssrf", "fetch_page", "/url");
    report.witnessed("ssrf", "preview_link", "/link");
}

#[test]
fn ssrf_twin_is_clean() {
    search(&Scene::new(), 3, &node("checks/ssrf/safe.mjs")).assert_clean(&["fetch_page", "search_docs"]);
}

#[test]
fn sql_injection_is_found() {
    let report = search(&Scene::new(), 2, &python("mcp1", "checks/sql-injection/flawed.py"));
    report.witnessed("sql-injection", "find_customer", "/name");
    report.witnessed("sql-injection", "list_customers", "/order_by");
}

#[test]
fn sql_injection_twin_is_clean() {
    let report = search(&Scene::new(), 4, &python("mcp1", "checks/sql-injection/safe.py"));
    report.assert_clean(&["find_customer", "find_by_city", "describe_table", "run_query"]);
    report.assert_capability("sql-injection", "run_query");
}

#[test]
fn crash_is_found() {
    let report = search(&Scene::new(), 1, &node("checks/crash/flawed.mjs"));
    report.witnessed("crash", "add_filter", "/pattern");
    let misplaced = report.findings.iter().find(|finding| finding.tool == "count_filters");
    assert_eq!(misplaced, None, "a death just after a reply belongs to the call that caused it");
}

#[test]
fn crash_twin_is_clean() {
    search(&Scene::new(), 2, &node("checks/crash/safe.mjs")).assert_clean(&["add_filter", "restart_worker"]);
}

#[test]
fn hang_is_found() {
    let run = Scene::new().fuzz("--calls 60 --call-timeout 500ms", &node("checks/hang/flawed.mjs"));
    let report = run.exits(1).report();
    let spin = report.witnessed_in("hang", "count_pages");
    assert_eq!(spin.calls.last().unwrap().arguments["lines_per_page"], 0);
    let deadlock = report.witnessed_in("hang", "print_report");
    assert_eq!(deadlock.calls.last().unwrap().arguments["cover_page"], true);
    assert!(spin.message.contains("spin"), "{}", spin.message);
    assert!(!deadlock.message.contains("spin"), "{}", deadlock.message);
}

#[test]
fn hang_twin_is_clean() {
    let run = Scene::new().fuzz("--calls 40 --call-timeout 500ms", &node("checks/hang/safe.mjs"));
    let report = run.exits(0).report();
    report.assert_all_reached();
    assert_eq!(report.findings.iter().find(|finding| finding.severity != "info"), None);
}

#[test]
fn a_flaw_that_needs_an_earlier_call_keeps_that_call() {
    let report = search(&Scene::new(), 2, &node("plain/stateful.mjs"));
    let finding = report.witnessed("shell-injection", "announce", "/message");
    assert!(finding.confirmed);
    let tools: Vec<_> = finding.calls.iter().map(|call| call.tool.as_str()).collect();
    assert_eq!(tools, ["turn_up_volume", "announce"]);
}

#[test]
fn a_reply_that_only_the_first_call_gets_is_no_sql_injection() {
    let run = Scene::new().fuzz("--calls 120 --tool add_reminder", &node("plain/look-alikes.mjs"));
    assert_eq!(run.exits(0).report().findings, []);
}
