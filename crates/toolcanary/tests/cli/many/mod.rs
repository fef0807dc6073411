//! `fuzz --all` and `merge`. The built-in demo server stands in for most, since it starts at once.

mod cluster;
mod failures;
mod lists;
mod shards;

use serde_json::Value;

use crate::support::{Run, Scene};

const DEMO: &str = "exec /.toolcanary/toolcanary demo-server";
const ALL: &str = "fuzz --all --manifest servers.toml --jobs 1 --format json";

/// A manifest's entry for a server with one tool, which is sound.
fn sound(name: &str) -> String {
    format!("[servers.{name}]\ncommand = ['sh', '-c', '{DEMO}']\ntools = ['count_words']\ncalls = 120\n")
}

fn flawed(name: &str) -> String {
    format!("[servers.{name}]\ncommand = ['sh', '-c', '{DEMO}']\ntools = ['read_note']\ncalls = 150\n")
}

fn with_manifest(entries: &[String]) -> Scene {
    let scene = Scene::new();
    scene.write("servers.toml", format!("version = 1\n{}", entries.concat()));
    scene
}

fn json(run: &Run) -> Value {
    serde_json::from_str(&run.stdout).unwrap()
}

/// Asserts each row's name, and a part of its error or else `tested` or `resumed`.
#[track_caller]
fn assert_rows(run: &Run, expected: &[(&str, &str)]) {
    let report = json(run);
    let rows = report["servers"].as_array().unwrap();
    assert_eq!(rows.len(), expected.len());
    for (row, (name, outcome)) in rows.iter().zip(expected) {
        let success = if row["resumed"] == true { "resumed" } else { "tested" };
        let is_as_expected = match row["error"].as_str() {
            Some(error) => !["tested", "resumed"].contains(outcome) && error.contains(outcome),
            None => success == *outcome,
        };
        assert!(row["name"] == *name && is_as_expected, "wanted {name}: {outcome}, got {row}");
    }
}
