//! However a run ends, no process of the target is left.

use std::time::Duration;

use rustix::process::Signal;

use crate::support::fixtures::quirk;
use crate::support::{Run, Running, Scene, processes};

/// Sends the signal once a process with the scene's label and this suffix runs.
fn interrupt(signal: Signal, mode: &str, suffix: &str) -> Run {
    let scene = Scene::new();
    let server = quirk(&format!("{mode} {}", scene.label()));
    let arguments = "fuzz --fresh --time 120s --jobs 2 --workspace data --format json";
    let running = Running::start(&mut scene.toolcanary(arguments, &server));
    let awaited = format!("{}{suffix}", scene.label());
    let is_target = |line: &String| !line.contains("--fresh") && !line.contains("bwrap");
    let has_started = processes::eventually(Duration::from_secs(30), || {
        processes::labelled(&awaited).iter().any(is_target)
    });
    running.signal(signal);
    let run = running.finish();
    assert!(has_started, "the target never ran");
    assert!(run.elapsed < Duration::from_secs(60), "the run went on after the signal");
    processes::assert_none_left(scene.label());
    run
}

fn interrupt_search(signal: Signal) -> Run {
    interrupt(signal, "stubborn", "-child")
}

#[test]
fn a_signal_writes_the_report_so_far() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let report = interrupt_search(signal).exits(130).report();
        assert!(!report.complete);
        assert_eq!(report.tools[0].name, "greet");
        assert_eq!(report.findings, [], "ending the server ourselves is not a crash");
    }
}

#[test]
fn a_signal_during_start_up_writes_a_report_too() {
    assert!(!interrupt(Signal::INT, "slow-start 100", "").exits(130).report().complete);
}

#[test]
fn sigkill_leaves_no_process() {
    assert_eq!(interrupt_search(Signal::KILL).status.code(), None);
}
