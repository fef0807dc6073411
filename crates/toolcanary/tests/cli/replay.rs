//! A saved finding repeats while the flaw is there, and tells a fix from a breakage.

use std::fs;

use crate::support::Scene;
use crate::support::fixtures::{node, notes};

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
fn a_finding_that_is_missing_or_damaged_is_bad_input() {
    let scene = Scene::new();
    scene.run("replay no-such-finding", &[]).exits(2).complains("no-such-finding");
    for content in ["", "{\"id\": ", "[]", "{}"] {
        scene.write("damaged.json", content);
        scene.run("replay damaged.json", &[]).exits(2).complains("damaged.json");
    }
}
