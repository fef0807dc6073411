//! `-v`, and the help of each verb.

use std::io::Write;

use serde_json::json;

use crate::support::fixtures::{elusive, notes, quirk};
use crate::support::{Run, Scene, Talker, fuzz_arguments, words};

const HINT: &str = "add -v";

fn is_logged(line: &str) -> bool {
    ["error ", "warn  ", "info  ", "debug ", "trace "].iter().any(|level| line.starts_with(level))
}

#[test]
fn the_log_goes_to_standard_error_and_changes_no_finding() {
    let scene = Scene::new();
    scene.write("toolcanary.toml", "[fuzz]\ncalls = 40\n");
    let quiet = scene.fuzz("", &notes("flawed")).exits(1);
    assert!(!quiet.stderr.lines().any(is_logged));
    let loud = scene.fuzz("-v", &notes("flawed")).exits(1);
    assert_eq!(loud.report().findings, quiet.report().findings);
    let loud = loud.complains("toolcanary.toml").complains("state was written file=");
    assert!(!loud.stderr.lines().any(|line| line.starts_with("trace ")));
}

#[test]
fn the_flag_stands_before_or_after_any_verb_but_not_in_the_command() {
    let scene = Scene::new();
    scene.write("tools.json", json!([{"name": "add", "inputSchema": {}}]).to_string());
    scene.write("servers.json", json!({"mcpServers": {"notes": {"command": "true"}}}).to_string());
    for verb in ["checks", "doctor", "scan tools.json", "guard status servers.json"] {
        let quiet = scene.run(verb, &[]).exits(0);
        let inside = (verb.to_owned() + " ").replacen(' ', " -vv ", 1);
        for arguments in [format!("-v {verb}"), format!("{verb} --verbose"), inside] {
            let loud = scene.run(&arguments, &[]).exits(0);
            assert!(loud.stderr.lines().any(is_logged), "{arguments}");
            assert_eq!(loud.stdout, quiet.stdout);
        }
    }
    let run = scene.fuzz("--calls 10", &[quirk("plain"), words("-v")].concat());
    assert!(!run.stderr.lines().any(is_logged));
    assert_eq!(run.report().target["command"][3], "-v");
}

#[test]
fn the_log_holds_no_secret_and_no_line_of_a_target_s() {
    let scene = Scene::new();
    let (given, inherited) = ("zq81Kd0vLm3xTe7w", "Hx4Rb9tWq2Lz8NcY");
    scene.write_script("server", &format!("echo \"it has $SERVICE_TOKEN and {inherited}\" >&2"));
    let arguments = fuzz_arguments(&format!("-vv --env SERVICE_TOKEN={given}"));
    let run =
        Run::of(scene.toolcanary(&arguments, &words("./server")).env("OTHER_TOKEN", inherited)).exits(3);
    let log: Vec<&str> = run.stderr.lines().filter(|line| is_logged(line)).collect();
    assert!(log.iter().any(|line| line.contains("it has [redacted] and [redacted]")), "{log:#?}");
    assert!(!log.iter().any(|line| line.contains(given) || line.contains(inherited)));

    for server in [elusive("forged-lines"), quirk("escapes")] {
        let log = scene.fuzz("-vv --calls 20", &server).stderr;
        assert!(log.contains(r"\nFORGED") || log.contains(r"\u{1b}"));
        assert!(!log.contains(|it: char| it.is_control() && it != '\n' || it == '\u{202e}'));
        assert!(!log.lines().any(|line| line.trim_start().starts_with("FORGED")));
    }
}

#[test]
fn a_failed_start_points_to_the_log_unless_it_is_on() {
    let scene = Scene::new();
    scene.fuzz("", &quirk("dies-loudly")).exits(3).complains(HINT);
    scene.run("init", &quirk("dies-loudly")).exits(3).complains(HINT);
    assert!(!scene.fuzz("-v", &quirk("dies-loudly")).exits(3).stderr.contains(HINT));
    assert!(!scene.fuzz("--calls 40", &quirk("plain")).exits(0).stderr.contains(HINT));
}

#[test]
fn each_of_many_servers_logs_too_and_the_plan_stays_the_same() {
    let scene = Scene::new();
    scene.write("servers.toml", format!("[servers.one]\ncommand = {:?}\n", quirk("plain")));
    let fuzz = "fuzz --all --manifest servers.toml --calls 40 --jobs 1 --format json";
    let loud = scene.run(&format!("-v {fuzz}"), &[]).exits(0).complains("preparing the sandbox");
    let plan = |run: Run| serde_json::from_str::<serde_json::Value>(&run.stdout).unwrap()["shards"].take();
    assert_eq!(plan(loud), plan(scene.run(fuzz, &[]).exits(0)));
}

#[test]
fn the_guard_s_wire_stays_clean() {
    let scene = Scene::new();
    let answer = json!({"jsonrpc": "2.0", "id": 1, "result": {"content": []}});
    scene.write_script("server", &format!("while read -r _; do echo '{answer}'; done"));
    let mut command = scene.toolcanary("guard -vv --log log", &words("./server"));
    let guard = Talker::start(command.env("HOME", scene.path("home")), false);
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "add"}});
    writeln!(guard.child.stdin.as_ref().unwrap(), "{call}").unwrap();
    assert_eq!(guard.line().trim_end(), answer.to_string());
}

/// The verbs or tasks that a help text lists.
fn commands_in(help: &str) -> Vec<String> {
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|it| !it.is_empty());
    let names = list.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect()
}

#[test]
fn each_help_opens_with_an_example_and_keeps_model_flags_for_last() {
    let scene = Scene::new();
    let help = |arguments: &str| scene.run(arguments, &[]).exits(0).stdout;
    assert!(help("--help").starts_with("Examples:\n  toolcanary "));
    let tasks = commands_in(&help("guard -h")).into_iter().map(|task| format!("guard {task}"));
    let verbs: Vec<String> = commands_in(&help("-h")).into_iter().chain(tasks).collect();
    assert!(verbs.len() > 20, "{verbs:?}");
    for verb in verbs {
        let (short, long) = (help(&format!("{verb} -h")), help(&format!("{verb} --help")));
        assert!(long.lines().nth(1).unwrap().starts_with(&format!("  toolcanary {verb}")), "{long}");
        assert!(short.contains("--verbose") && !short.contains("Model:"), "{short}");
        if long.contains("--model-budget") {
            let last_heading = long.lines().rfind(|line| line.ends_with(':') && !line.starts_with(' '));
            assert_eq!(last_heading, Some("Model:"), "{verb}");
        }
    }
}
