//! A failure costs one row, and a run that ends early is taken up again.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::{ALL, DEMO, assert_rows, json, sound};
use crate::support::{Running, Scene, TIMEOUT, processes};

/// It never answers, and its processes have the scene's label.
fn silent(scene: &Scene) -> String {
    format!("[servers.silent]\ncommand = ['sh', '-c', 'sleep 300; : {}-silent']\n", scene.label())
}

fn start(scene: &Scene, flags: &str) -> Running {
    Running::start(
        scene.toolcanary(&format!("{ALL} {flags}"), &[]).env("XDG_CACHE_HOME", scene.path("cache")),
    )
}

fn start_until_silent(scene: &Scene, flags: &str) -> Running {
    let running = start(scene, flags);
    let label = format!("{}-silent", scene.label());
    assert!(processes::eventually(TIMEOUT, || !processes::labelled(&label).is_empty()));
    running
}

/// The process that this scene's run has started for its present server.
fn process_for_server(scene: &Scene) -> Pid {
    let mut all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let found = all.find(|process| {
        let line = fs::read_to_string(process.join("cmdline")).unwrap_or_default();
        line.contains("--one-of-all")
            && fs::read_link(process.join("cwd")).is_ok_and(|it| it == scene.path(""))
    });
    Pid::from_raw(found.unwrap().file_name().unwrap().to_str().unwrap().parse().unwrap()).unwrap()
}

#[test]
fn servers_that_fail_and_a_crash_of_ours_cost_only_their_rows() {
    let scene = Scene::new();
    let failing = "[servers.dead]\ncommand = 'false'\n[servers.absent]\ncommand = 'no-such-program'\n";
    scene.write("servers.toml", [failing, &silent(&scene), &sound("last")].concat());
    let running = start_until_silent(&scene, "");
    kill_process(process_for_server(&scene), Signal::KILL).unwrap();
    let run = running.finish().exits(3).complains("3 of 4 servers went untested: dead, absent, silent");
    assert_rows(
        &run,
        &[("dead", "start"), ("absent", "no-such-program"), ("silent", "SIGKILL"), ("last", "tested")],
    );
    assert!(run.report().complete);
    processes::assert_none_left(scene.label());
}

#[test]
fn a_hang_of_ours_ends_at_the_servers_timeout() {
    let scene = Scene::new();
    scene.write("servers.toml", silent(&scene) + "[servers.next]\ncommand = 'no-such-program'\n");
    let running = start_until_silent(&scene, "--server-timeout 3s");
    kill_process(process_for_server(&scene), Signal::STOP).unwrap();
    assert_rows(&running.finish().exits(3), &[("silent", "--server-timeout"), ("next", "no-such-program")]);
    processes::assert_none_left(scene.label());
}

#[test]
fn a_killed_run_goes_on_with_what_is_new_or_changed_and_a_finished_one_starts_over() {
    let scene = Scene::new();
    scene.write("recoded/start.sh", DEMO);
    let recoded = sound("recoded").replace(&format!("'-c', '{DEMO}'"), "'recoded/start.sh'");
    scene.write("servers.toml", [sound("kept"), recoded.clone(), sound("reset"), silent(&scene)].concat());
    let running = start_until_silent(&scene, "");
    running.signal(Signal::KILL);
    running.finish();
    processes::assert_none_left(scene.label());

    scene.write("recoded/helper.sh", "true");
    scene.write(
        "servers.toml",
        [sound("kept"), recoded, sound("reset") + "env = { A = 'b' }\n", sound("silent")].concat(),
    );
    let run = start(&scene, "").finish().exits(0).complains("resuming: 1 of 4");
    assert_rows(
        &run,
        &[("kept", "resumed"), ("recoded", "tested"), ("reset", "tested"), ("silent", "tested")],
    );
    assert_eq!(json(&run)["servers"][1]["digest_of"][0], "recoded");
    assert_rows(&start(&scene, "--server kept").finish().exits(0), &[("kept", "tested")]);
}

#[test]
fn an_interrupted_run_reports_and_only_its_own_untouched_results_are_resumed() {
    let scene = Scene::new();
    scene.write("servers.toml", [sound("first"), silent(&scene), sound("last")].concat());
    let running = start_until_silent(&scene, "");
    running.signal(Signal::INT);
    let run = running.finish().exits(130);
    assert_rows(&run, &[("first", "tested"), ("silent", "during its test"), ("last", "before its turn")]);
    assert!(!run.report().complete);

    // A run that finishes clears its results, and their grants.
    scene.shell("mkdir saved && cp -R .toolcanary cache saved/");
    let again = |change: &str, flags: &str, outcome: &str| {
        scene.shell(&format!("cp -R saved/. . && {change}"));
        let run = start(&scene, &format!("--server first {flags}")).finish();
        assert_rows(&run.exits(0), &[("first", outcome)]);
    };
    again("true", "--fail-on low", "resumed");
    again("true", "--seed 2", "tested");
    again("true", "--fresh", "tested");
    again("sed -i s/count_words/forged/ .toolcanary/unfinished/*", "", "tested");
}
