//! `toolcanary init`, and the contracts that users correct.

use std::fs;

use crate::support::Scene;
use crate::support::fixtures::{in_mode, node, notes};

fn bookings(mode: &str) -> Vec<String> {
    in_mode(node("checks/forbidden-input.mjs"), mode)
}

fn settings(scene: &Scene) -> String {
    fs::read_to_string(scene.path("toolcanary.toml")).unwrap()
}

#[test]
fn init_writes_each_rule_with_its_words_and_changes_no_finding() {
    let scene = Scene::new();
    let found = |scene: &Scene| {
        let report = scene.fuzz("--calls 300", &bookings("flawed")).exits(0).report();
        assert!(report.warnings.iter().all(|it| it.contains("changes this run: contracts (")));
        report.findings.into_iter().map(|it| (it.id, it.severity, it.evidence)).collect::<Vec<_>>()
    };
    let before = found(&scene);
    assert!(before.iter().any(|(_, severity, evidence)| severity == "low" && evidence == "inferred"));
    scene.run("init --workspace data", &bookings("flawed")).exits(0);
    let text = settings(&scene);
    assert!(text.contains("[[tools.book_table.refuse]]") && text.contains("because = \""), "{text}");
    assert_eq!(found(&scene), before);
}

#[test]
fn init_keeps_edits_and_adds_what_is_missing() {
    let scene = Scene::new();
    let own = "# mine\n[tools.book_table]\nmay = [] # so there\n";
    scene.write("toolcanary.toml", own);
    scene.run("init", &bookings("safe")).exits(0);
    let text = settings(&scene);
    assert!(text.starts_with(own) && text.contains("[tools.join_club]"), "{text}");
    assert_eq!(text.matches("[tools.book_table]").count(), 1);
    scene.run("init", &bookings("safe")).exits(0);
    assert_eq!(settings(&scene), text);
}

#[test]
fn a_server_s_text_stays_text_in_the_settings() {
    let scene = Scene::new();
    let server = node("plain/forger.mjs");
    scene.run("init", &server).exits(0);
    let text = settings(&scene);
    assert!(!text.contains('\u{1b}') && !text.lines().any(|line| line.starts_with("[fuzz")), "{text}");
    scene.fuzz("--calls 100", &server).exits(0);
}

#[test]
fn the_user_s_edits_win() {
    let scene = Scene::new();
    let fuzz = |settings: &str| {
        scene.write("toolcanary.toml", format!("[tools.read_note]\n{settings}"));
        scene.fuzz("--calls 150 --tool read_note", &notes("flawed"))
    };
    fuzz("").exits(1);
    fuzz("may = ['runs-anything']").exits(0);
    fuzz("may = ['runs-anything']\nskip = []").exits(1);
    fuzz("skip = ['path-escape', 'symlink-escape', 'path-expansion']")
        .exits(0)
        .report()
        .assert_warns("turn these checks off");
}

#[test]
fn a_rule_of_the_user_s_own_is_medium_and_says_what_may_come_back() {
    let scene = Scene::new();
    let fuzz = |returns: &str| {
        let rule = "[[tools.greet.refuse]]\nargument = '/name'\nwhen = \"args.name.startsWith('root')\"";
        scene.write("toolcanary.toml", format!("{rule}\nreturns = {returns}"));
        scene.fuzz("--calls 60 --tool greet", &node("plain/forger.mjs"))
    };
    assert_eq!(
        fuzz("'error'").exits(1).report().shows("forbidden-input", "greet").calls[0].arguments["name"],
        "root"
    );
    fuzz("['Hello']").exits(0);
    fuzz("['Goodbye']").exits(1);
    fuzz("'anything'").exits(0);
}

#[test]
fn an_assertion_sees_effects_and_one_that_never_ran_is_named() {
    let scene = Scene::new();
    let assertions = "['effects.read.all(path, path.endsWith(\".md\"))', 'reply.json.absent == 1']";
    scene.write("toolcanary.toml", format!("[tools.read_note]\nassert = {assertions}"));
    let report = scene.fuzz("--calls 60 --tool read_note", &notes("fixed")).exits(1).report();
    assert!(report.shows("broken-assertion", "read_note").message.contains("effects.read"));
    report.assert_warns("`reply.json.absent == 1` was not tested");
}

#[test]
fn a_mistake_is_named_with_its_line_and_a_suggestion() {
    let scene = Scene::new();
    for (table, line, advice) in [
        ("[tools.read_not]", "line 2", "Did you mean `read_note`?"),
        ("[tools.read_note]\nasert = []", "line 3", "Did you mean `assert`?"),
        ("[tools.read_note]\nmay = ['wait']", "line 3", "Did you mean `waits`?"),
        ("[tools.read_note]\n\nroles.'/pth' = 'file'", "line 4", "Did you mean `/path`?"),
        ("[tools.read_note]\nskip = [\n'srf']", "line 4", "Did you mean `ssrf`?"),
        ("[tools.read_note]\nassert = ['args.path ==']", "line 3", "not valid CEL"),
    ] {
        scene.write("toolcanary.toml", format!("version = 1\n{table}\n"));
        scene.fuzz("--calls 5", &notes("fixed")).exits(2).complains(line).complains(advice);
    }
}
