//! Saved findings as a regression suite, from the run that found them to a fresh clone.

use std::fs;

use serde_json::Value;

use crate::support::{Run, Scene, words};

/// Puts the notes server in `folder`, with a `main.mjs` that starts this release of it.
fn release(scene: &Scene, folder: &str, release: &str) {
    scene.shell(&format!("mkdir -p {folder}"));
    scene.copy_fixture("plain", folder);
    let main = format!("process.argv[2] = '{release}';\nawait import('./notes.mjs');\n");
    scene.write(&format!("{folder}/main.mjs"), main);
}

/// Commits the project with its findings as a suite, and clones it to another path.
fn commit_and_clone(project: &Scene) -> Scene {
    project.shell(
        "mkdir tests; cp -r .toolcanary/findings tests/; git init -q; git add .; \
         git -c user.name=a -c user.email=a@a.test commit -qm suite",
    );
    let clone = Scene::new();
    clone.shell(&format!("rm -r data; git clone -q {:?} .; test ! -e .toolcanary", project.path("")));
    clone
}

/// Runs as CI does, with a cache that has never seen these findings.
fn in_ci(scene: &Scene, arguments: &str) -> Run {
    Run::of(scene.toolcanary(arguments, &[]).env("XDG_CACHE_HOME", scene.path("cache")))
}

fn outcomes(run: &Run) -> Vec<String> {
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    report["replays"].as_array().unwrap().iter().map(|row| row["outcome"].as_str().unwrap().into()).collect()
}

/// The two findings that the release stored, in `suite/`, beside their server.
fn stored_suite() -> Scene {
    let scene = Scene::new();
    scene.copy_fixture("stored/1", ".");
    scene.shell("mv state/findings suite");
    scene
}

#[test]
fn a_committed_suite_fails_until_the_fix_and_then_passes_in_a_fresh_clone() {
    let project = Scene::new();
    release(&project, "server", "flawed");
    let found = project.fuzz("--calls 60 --tool read_note", &words("node server/main.mjs")).exits(1).report();
    let id = &found.witnessed("path-escape", "read_note", "/path").id;
    let lines = project.run("replay", &[]).exits(1).stdout;
    assert_eq!(lines.lines().filter(|line| line.starts_with("reproduces")).count(), found.findings.len());

    let clone = commit_and_clone(&project);
    let report = in_ci(&clone, "replay tests/findings --format json").exits(1).report();
    let replay = &report.witnessed("path-escape", "read_note", "/path").replay;
    assert_eq!(*replay, format!("toolcanary replay tests/findings/{id}.json"));
    in_ci(&clone, "replay").exits(2).complains("which git ignores");

    release(&clone, "server", "fixed");
    in_ci(&clone, "replay tests/findings").exits(0).says("0 reproduced").says("0 untested");
    // The user who fuzzed has a grant for the first checkout, which is still flawed.
    clone.run("replay tests --format junit", &[]).exits(0).says(r#"failures="0" errors="0""#).says(id);
    release(&clone, "server", "broken");
    in_ci(&clone, "replay tests/findings").exits(3).says("0 fixed");
}

#[test]
fn a_server_of_a_manifest_starts_in_its_own_folder_of_the_clone() {
    let project = Scene::new();
    release(&project, "servers/notes", "flawed");
    project.write("servers.toml", "[servers.notes]\ncommand = 'node main.mjs'\nfolder = 'servers/notes'\n");
    project.fuzz("--all --manifest servers.toml --calls 20", &[]).exits(1);
    let clone = commit_and_clone(&project);
    in_ci(&clone, "replay tests/findings").exits(1).says("notes read_note").says("0 untested");
    release(&clone, "servers/notes", "fixed");
    in_ci(&clone, "replay tests/findings").exits(0);
    project.shell("rm -r .toolcanary");
    clone.run("replay tests/findings", &[]).exits(0);
}

#[test]
fn what_cannot_be_read_hides_nothing_and_never_passes() {
    let scene = stored_suite();
    scene.write("suite/0.json", "{");
    scene.write("suite/README.md", "Not a finding.");
    scene.shell("mkdir suite/more empty; mv suite/3173* suite/more/; ln -s ../servers.json suite/link.json");
    let run = scene.run("replay suite suite/7ccaf47e2288.json empty --format json", &[]).exits(1);
    assert_eq!(outcomes(&run), ["reproduces"; 2]);
    assert_eq!(run.report().errors.len(), 3);
    run.complains("suite/0.json").complains("link.json: it is a link").complains("empty: it holds no saved");
    scene.run("replay suite --fail-on critical", &[]).exits(2);
    scene.run("replay empty", &[]).exits(2).complains("holds no saved finding");
}

#[test]
fn a_suite_is_not_trusted_until_its_settings_are_named() {
    let scene = stored_suite();
    let outside = Scene::new();
    outside.copy_fixture("stored/1", ".");
    let server = outside.path("server.mjs").display().to_string();
    // The path is hidden by backslashes, which a shell takes out.
    let quoted = format!("node {}", server.replace('/', "\\/"));
    for (id, command) in [("3173b6a1366b", ["node", "--", &server]), ("7ccaf47e2288", ["sh", "-c", &quoted])]
    {
        let file = format!("suite/{id}.json");
        let mut saved: Value = serde_json::from_slice(&fs::read(scene.path(&file)).unwrap()).unwrap();
        saved["launch"]["command"] = command.into();
        scene.write(&file, saved.to_string());
    }
    scene.write("toolcanary.toml", format!("[fuzz]\ncommand = ['node', {server:?}]\n"));
    let run = scene.run("replay suite --format json", &[]).exits(3);
    assert_eq!(run.stdout.matches("names files outside this folder").count(), 2);
    let run = scene.run("replay suite --config toolcanary.toml --format json", &[]).exits(1);
    assert_eq!(outcomes(&run), ["reproduces"; 2]);
}
