//! Bad input and faults get a clear message and the right exit status.

use crate::support::fixtures::{notes, quirk};
use crate::support::{Run, Scene, fuzz_arguments, words};

#[test]
fn fail_on_sets_the_level_in_every_format() {
    let scene = Scene::new();
    let report = scene.fuzz("--calls 30 --tool read_note", &notes("flawed")).exits(1).report();
    assert!(report.findings.iter().all(|finding| finding.severity != "critical"));
    for (flags, status) in [("--format text", 1), ("--format json --fail-on critical", 0)] {
        let arguments = fuzz_arguments(&format!("--calls 150 --tool read_note {flags}"));
        scene.run(&arguments, &notes("flawed")).exits(status).says("path-escape");
    }
}

#[test]
fn bad_usage_is_2_and_names_the_cause() {
    let scene = Scene::new();
    for (flags, cause) in [
        ("--no-such-flag", "--no-such-flag"),
        ("--time soon", "soon"),
        ("--calls many", "many"),
        ("--jobs 0", "--jobs"),
        ("--format scroll", "scroll"),
        ("--fail-on dire", "dire"),
        ("--min-reach 7", "--min-reach"),
        ("--env =value", "--env"),
        ("--workspace no-such-folder", "no-such-folder"),
        ("--workspace data/hello.txt", "hello.txt"),
        ("--mount no-such-mount", "no-such-mount"),
        ("--calls 5 --tool no_such_tool", "no_such_tool"),
        ("--calls 5 --output data/hello.txt/report.json", "report.json"),
    ] {
        scene.run(&format!("fuzz {flags}"), &quirk("plain")).exits(2).complains(cause);
    }
    scene.run("fuzz", &[]).exits(2).complains("COMMAND");
    scene.run("no-such-verb", &[]).exits(2).complains("no-such-verb");
}

#[test]
fn a_command_that_is_not_found_is_2() {
    for command in ["no-such-program", "./no-such-script"] {
        Scene::new().fuzz("", &words(command)).exits(2).complains(command);
    }
}

#[test]
fn a_failed_start_is_3_and_shows_command_status_and_the_end_of_standard_error() {
    let run = Scene::new().fuzz("", &quirk("dies-loudly")).exits(3);
    let run =
        run.complains("quirks.mjs dies-loudly").complains("42").complains("fatal: NOTES_TOKEN is not set");
    assert!(run.stderr.matches("loading a plugin").count() < 1000, "only the end is shown");
    assert_eq!(run.report().findings, []);
}

#[test]
fn a_silent_death_is_3() {
    Scene::new().fuzz("", &quirk("dies-silently")).exits(3).complains("dies-silently").complains("41");
}

#[test]
fn a_start_that_takes_too_long_is_3_and_names_the_flag() {
    Scene::new().fuzz("--start-timeout 1s", &quirk("slow-start 100")).exits(3).complains("--start-timeout");
}

#[test]
fn a_server_whose_tools_all_fail_is_untested() {
    let report = Scene::new().fuzz("--calls 20", &quirk("always-fails")).exits(3).report();
    let greet = report.tool("greet");
    assert!(greet.calls > 0 && greet.succeeded == 0);
    assert!(greet.error.as_ref().unwrap().contains("not configured"));
    assert!(!greet.hint.as_ref().unwrap().is_empty());
}

#[test]
fn min_reach_makes_a_partial_test_3() {
    let scene = Scene::new();
    scene.fuzz("--calls 60 --min-reach 0.5", &quirk("half-fails")).exits(0);
    scene
        .fuzz("--calls 60 --min-reach 0.9", &quirk("half-fails"))
        .exits(3)
        .report()
        .assert_reached(&["greet"]);
}

#[test]
fn without_a_sandbox_nothing_is_launched() {
    let scene = Scene::new();
    let trace = scene.path("launched");
    scene.write_script("project/server.sh", &format!(": > {trace:?}"));
    scene.write_script("broken/bwrap", "echo 'bwrap: no namespaces here' >&2; exit 1");
    for (folder, cause) in [("empty", "bubblewrap"), ("broken", "no namespaces here")] {
        let mut command = scene.toolcanary(&fuzz_arguments(""), &words("project/server.sh"));
        Run::of(command.env("PATH", scene.path(folder))).exits_with_one_of(&[2, 3]).complains(cause);
        assert!(!trace.exists());
    }
}
