//! A saved finding repeats while the flaw is there, and tells a fix from a breakage.

use std::fs;

use crate::support::Scene;
use crate::support::fixtures::{elusive, node, notes};

#[test]
fn replay_tells_flawed_from_fixed_from_broken() {
    let scene = Scene::new();
    let report = scene.fuzz("--calls 250 --tool read_note", &notes("flawed")).exits(1).report();
    let finding = report.witnessed("path-escape", "read_note", "/path");
    let by_id = format!("replay {}", finding.id);
    let file = format!(".toolcanary/findings/{}.json", finding.id);

    let printed = finding.replay.strip_prefix("toolcanary ").unwrap();
    scene.shell(&format!("{:?} {printed} && exit 9; test $? = 1", env!("CARGO_BIN_EXE_toolcanary")));
    scene.run(&by_id, &[]).exits(1).says("path-escape");
    scene.run(&format!("replay {file}"), &[]).exits(1);
    scene.run(&by_id, &notes("fixed")).exits(0);
    scene.run(&by_id, &notes("broken")).exits(3);
    scene.run(&by_id, &node("plain/quirks.mjs")).exits(3).says("read_note");

    let saved = fs::read_to_string(scene.path(&file)).unwrap();
    scene.write("edited.json", format!("\u{feff}{}", saved.replace('\n', "\r\n")));
    scene.run("replay edited.json", &[]).exits(1);
}

#[test]
fn a_folder_that_the_server_has_yet_to_make_is_no_fix() {
    let scene = Scene::new();
    let report = scene.fuzz("--calls 100", &node("search/drafts.mjs")).exits(1).report();
    let replay = format!("replay {}", report.witnessed("path-escape", "read_draft", "/name").id);
    scene.run(&replay, &[node("search/drafts.mjs"), vec!["lazy".to_owned()]].concat()).exits(1);
}

#[test]
fn only_a_whole_fix_of_a_tool_that_still_works_is_fixed() {
    let scene = Scene::new();
    let report = scene.fuzz("--calls 60", &elusive("release flawed")).exits(1).report();
    let finding = report.witnessed("shell-injection", "check_host", "/host");
    let replay = format!("replay {}", finding.id);
    let saved = finding.calls[0].arguments["host"].as_str().unwrap();
    let sign = saved.chars().find(|it| ";|&$`\n".contains(*it)).unwrap();

    let half_fix = [elusive("release filtering"), vec![sign.to_string()]].concat();
    scene.run(&replay, &half_fix).exits(1).says("The saved input no longer shows the flaw");
    scene.run(&replay, &elusive("release renamed")).exits(3).says("no longer has the argument /host");
    scene.run(&replay, &elusive("release refusing")).exits(3).says("Bitte zuerst anmelden");
    scene.run(&replay, &elusive("release fixed")).exits(0).says("elusive.mjs release fixed").says(" probes.");
}

#[test]
fn a_finding_in_another_checkout_runs_that_checkout() {
    let (found_in, other) = (Scene::new(), Scene::new());
    for (scene, release) in [(&found_in, "flawed"), (&other, "fixed")] {
        scene.copy_fixture("plain", "server");
        scene.write(
            "server/main.mjs",
            format!("process.argv[2] = '{release}';\nawait import('./notes.mjs');\n"),
        );
    }
    let command = ["node".to_owned(), found_in.path("server/main.mjs").display().to_string()];
    let report = found_in.fuzz("--calls 30 --tool read_note", &command).exits(1).report();
    let id = &report.witnessed("path-escape", "read_note", "/path").id;
    let file = format!(".toolcanary/findings/{id}.json");
    other.write(&file, fs::read(found_in.path(&file)).unwrap());

    other.run(&format!("replay {id}"), &[]).exits(0).says(other.path("server/main.mjs").to_str().unwrap());
    other.run(&format!("replay {}", found_in.path(&file).display()), &[]).exits(1);
}

#[test]
fn a_finding_that_is_missing_or_damaged_is_bad_input() {
    let scene = Scene::new();
    scene.run("replay no-such-finding", &[]).exits(2).complains("no-such-finding");
    for content in ["", "{\"id\": ", "[]", "{}"] {
        scene.write("damaged.json", content);
        scene.run("replay damaged.json", &[]).exits(2).complains("damaged.json");
    }
}
