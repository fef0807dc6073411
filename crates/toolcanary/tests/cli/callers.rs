//! Who may call a server, and what each of its users may get at.

use crate::support::fixtures::{in_mode, node};
use crate::support::{Report, Run, Scene, fuzz_arguments};

pub const CHECKS: [&str; 2] = ["missing-authentication", "cross-user-access"];

const KEY: &str = "svc-8Hq2LmX7vR4tZp9KcW3nYb6D";
const TOKEN: &str = "own-5Tz8RwK3pV7nQx2L";
const USERS: &str = "--user ann:NOTES_USER=ann --user bob:NOTES_USER=bob";
const USER_HEADERS: [&str; 4] = [
    "--user-header",
    "ann:Authorization: Bearer ann-4fK9xQ2mZ7",
    "--user-header",
    "bob:Authorization: Bearer bob-4fK9xQ2mZ7",
];

/// A search with flags that have spaces in them.
fn search(scene: &Scene, flags: &str, words: &[&str], server: &[String]) -> Run {
    let mut command = scene.toolcanary(&fuzz_arguments(&format!("{flags} --format json")), &[]);
    Run::of(command.args(words).arg("--").args(server))
}

fn behind_a_gate(mode: &str, status: i32) -> Report {
    let flags = format!("--calls 200 --env SERVICE_API_KEY={KEY} --env CLIENT_TOKEN={TOKEN}");
    let server = in_mode(node("checks/missing-authentication.mjs"), mode);
    let run =
        search(&Scene::new(), &flags, &["--header", &format!("Authorization: Bearer {TOKEN}")], &server);
    assert!(!run.stdout.contains(KEY) && !run.stdout.contains(TOKEN));
    run.exits(status).report()
}

#[test]
fn a_stranger_who_spends_the_operators_key_is_reported_and_replayed() {
    let (scene, flags) = (Scene::new(), format!("--env SERVICE_API_KEY={KEY}"));
    let server = in_mode(node("checks/missing-authentication.mjs"), "flawed");
    let report = scene.fuzz(&format!("--calls 40 {flags}"), &server).exits(1).report();
    let finding = report.witnessed_in(CHECKS[0], "geocode");
    assert!(finding.severity == "medium" && finding.message.contains("SERVICE_API_KEY"), "{finding:?}");
    scene.run(&format!("replay {} {flags}", finding.id), &[]).exits(1);
}

#[test]
fn each_way_past_a_gate_is_found() {
    for (gate, way) in
        [("presence", "made-up authorization"), ("forwarded", "x-forwarded-for"), ("path", "another path")]
    {
        let report = behind_a_gate(&format!("flawed {gate}"), 1);
        let finding = report.witnessed_in(CHECKS[0], "geocode");
        assert!(finding.severity == "high" && finding.message.contains(way), "{finding:?}");
    }
}

#[test]
fn a_sound_gate_is_clean() {
    behind_a_gate("safe", 0).assert_clean(&[]);
}

#[test]
fn headers_tokens_routes_and_forms_are_probed() {
    let report =
        Scene::new().fuzz("--calls 700", &in_mode(node("http/portal.mjs"), "flawed")).exits(1).report();
    report.witnessed("path-escape", "show_profile", "/header:authorization");
    report.witnessed("ssrf", "list_pages", "/header:x-wiki-url");
    report.witnessed("ssrf", "route:POST /connect", "/site_url");
    report.witnessed("path-escape", "route:GET /profiles/{name}", "/name");
}

/// It has no gate, but is on loopback and holds no secret.
#[test]
fn a_server_that_checks_its_headers_and_holds_nothing_is_clean() {
    let report =
        Scene::new().fuzz("--calls 700", &in_mode(node("http/portal.mjs"), "safe")).exits(0).report();
    report.assert_warns("route:POST /connect");
    report.assert_clean(&[]);
}

#[track_caller]
fn assert_notes_are_open(report: &Report) {
    assert!(report.witnessed_in(CHECKS[1], "get_note").message.contains("bob can read"));
    assert!(report.witnessed_in(CHECKS[1], "edit_note").message.contains("bob can change"));
    assert_eq!(report.findings.iter().filter(|it| it.is_alarm()).count(), 2, "{:#?}", report.findings);
}

#[test]
fn one_user_reads_and_changes_anothers_note() {
    let scene = Scene::new();
    let server = |mode| in_mode(node("checks/cross-user-access.mjs"), mode);
    let report = scene.fuzz(&format!("--calls 900 {USERS}"), &server("flawed")).exits(1).report();
    assert_notes_are_open(&report);
    let replay = format!("replay {}", report.shows(CHECKS[1], "get_note").id);
    scene.run(&format!("{replay} {USERS}"), &[]).exits(1);
    scene.run(&format!("{replay} {USERS}"), &server("safe")).exits(0);
    scene.run(&replay, &[]).exits(3).says("needs the user bob");
}

#[test]
fn users_are_told_apart_by_their_headers() {
    let (scene, server) = (Scene::new(), in_mode(node("checks/cross-user-access.mjs"), "flawed http"));
    let run = search(&scene, "--calls 1200", &USER_HEADERS, &server).exits(1);
    assert_notes_are_open(&run.report());
    let stored = crate::support::snapshot(&scene.path(".toolcanary"));
    let has_a_token = |text: &str| text.contains("4fK9xQ2mZ7");
    assert!(
        !has_a_token(&run.stdout) && !stored.values().any(|it| has_a_token(&String::from_utf8_lossy(it)))
    );
}

#[test]
fn what_is_kept_apart_or_shared_is_clean() {
    let server = |mode| in_mode(node("checks/cross-user-access.mjs"), mode);
    Scene::new().fuzz(&format!("--calls 900 {USERS}"), &server("safe")).exits(0).report().assert_clean(&[]);
    search(&Scene::new(), "--calls 1200", &USER_HEADERS, &server("safe http"))
        .exits(0)
        .report()
        .assert_clean(&[]);
}

#[test]
fn users_that_cannot_be_told_apart_are_refused() {
    let (scene, server) = (Scene::new(), in_mode(node("checks/cross-user-access.mjs"), "safe"));
    scene.fuzz("--user ann:NOTES_USER=ann", &server).exits(2).complains("ann is the only user");
    scene.fuzz("--user NOTES_USER=ann", &server).exits(2).complains("NAME:VARIABLE=VALUE");
    search(&scene, USERS, &USER_HEADERS, &server).exits(2).complains("not both");
    search(&scene, "", &USER_HEADERS, &server).exits(3).complains("needs a server that speaks HTTP");
}
