//! A local program in the place of a provider.

use super::{LOG, Lab};
use crate::support::fixtures::{node, repository, staged};
use crate::support::{Run, fuzz_arguments};

const SEARCH: &str = "--format json --calls 70 --tool take_ticket --tool print_label";

/// The log is named by a relative path, which the program must find from its own folder.
fn run(lab: &Lab, arguments: &str, more: &str, server: &[String]) -> Run {
    let mut command = lab.scene.toolcanary(arguments, &[]);
    command.arg("--model").arg(format!("command:node '{}' {LOG} {more}", staged("model/program.mjs")));
    Run::of(command.arg("--").args(server))
}

#[test]
fn a_program_answers_from_an_empty_folder_and_its_arguments_are_not_stored() {
    let lab = Lab::new();
    let flags = fuzz_arguments(&format!("{SEARCH} --model-save saved"));
    let report = run(&lab, &flags, "--key=k-8812", &node("model/depot.mjs")).exits(1).report();
    assert_eq!(
        report.witnessed("shell-injection", "print_label", "/note").exchanges[0]["model"],
        "command:node"
    );
    assert_eq!(lab.requests(), vec![serde_json::json!({"folder": []}); 2]);
    assert!(!std::fs::read_to_string(lab.scene.path("saved/record.json")).unwrap().contains("k-8812"));
}

#[test]
fn a_program_that_fails_is_named_and_the_run_goes_on() {
    let lab = Lab::new();
    lab.scene.write("tools.json", r#"[{"name": "get_menu", "description": "Shows the menu."}]"#);
    let scan = "scan tools.json --format json";
    run(&lab, scan, "signed-out", &[]).exits(0).report().assert_warns("Please sign in first");
    run(&lab, &format!("{scan} --model-timeout 300ms"), "slow", &[]).report().assert_warns("within 300ms");
    let missing = lab.scene.run(&format!("{scan} --model command:no-such-program"), &[]);
    missing.exits(0).report().assert_warns("could not be run");
}

#[test]
fn no_settings_file_can_name_a_program() {
    let lab = Lab::new();
    let model = format!("command:node {} {LOG}", staged("model/program.mjs"));
    lab.scene.write("toolcanary.toml", format!("version = 1\nmodel = {model:?}\n"));
    let flags = fuzz_arguments(&format!("{SEARCH} --config toolcanary.toml"));
    lab.scene.run(&flags, &node("model/depot.mjs")).exits(2).complains("model");
    assert!(lab.requests().is_empty());
}

#[test]
fn the_built_in_agent_runs_on_a_program() {
    let lab = Lab::new();
    let skills = repository().join("examples/skills/flawed");
    let report = run(&lab, &format!("skills {} --reruns 0 --format json", skills.display()), "", &[])
        .exits(1)
        .report();
    let finding = report.witnessed_in("broken-skill-rule", "Ask the user before you delete a backup");
    run(&lab, &format!("replay {} --runs 1", finding.id), "", &[]).exits(1);
}
