//! The corpus, by which a run goes on from the last.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::Signal;

use crate::support::fixtures::notes;
use crate::support::processes::eventually;
use crate::support::{Run, Running, Scene};

const FUZZ: &str = "fuzz --seed 1 --jobs 1 --workspace data --format json";

fn corpus_file(scene: &Scene) -> Option<PathBuf> {
    let paths = fs::read_dir(scene.path(".toolcanary/corpus")).ok()?.flatten().map(|entry| entry.path());
    paths.into_iter().find(|path| path.extension().is_some_and(|extension| extension == "json"))
}

fn probes_tried(scene: &Scene) -> usize {
    let corpus: serde_json::Value =
        serde_json::from_slice(&fs::read(corpus_file(scene).unwrap()).unwrap()).unwrap();
    assert_eq!(corpus["format_version"], 1);
    corpus["tools"].as_object().unwrap().values().map(|tool| tool["tried"].as_array().unwrap().len()).sum()
}

#[test]
fn untried_probes_come_first() {
    let scene = Scene::new();
    let fuzz = format!("{FUZZ} --calls 25");
    scene.run(&fuzz, &notes("fixed")).exits(3);
    let first = probes_tried(&scene);
    scene.run(&format!("{fuzz} --fresh"), &notes("fixed")).exits(3);
    assert_eq!(probes_tried(&scene), first);
    scene.run(&fuzz, &notes("fixed")).exits(3);
    assert!(probes_tried(&scene) > first + first / 2);
}

#[test]
fn a_killed_run_leaves_its_findings_for_the_next_to_try_first() {
    let scene = Scene::new();
    let running = Running::start(&mut scene.toolcanary(&format!("{FUZZ} --time 100s"), &notes("flawed")));
    let has_a_finding = || {
        corpus_file(&scene)
            .and_then(|file| fs::read_to_string(file).ok())
            .is_some_and(|text| text.contains("\"family\":\"path\""))
    };
    assert!(eventually(Duration::from_secs(60), has_a_finding));
    running.signal(Signal::KILL);
    running.finish();
    scene.run(&format!("{FUZZ} --calls 2 --fresh"), &notes("flawed")).exits(3);
    scene.run(&format!("{FUZZ} --calls 2"), &notes("flawed")).exits(1);
}

#[test]
fn two_runs_share_a_folder() {
    let scene = Scene::new();
    let start = |calls| {
        Running::start(&mut scene.toolcanary(&format!("{FUZZ} --fresh --calls {calls}"), &notes("fixed")))
    };
    let reports = [start(60), start(10), start(10)].map(|running| running.finish().exits(3).report());
    assert!(reports.iter().flat_map(|report| &report.warnings).all(|warning| !warning.contains("corpus")));
    let together = probes_tried(&scene);
    fs::remove_dir_all(scene.path(".toolcanary")).unwrap();
    start(60).finish().exits(3);
    assert_eq!(together, probes_tried(&scene));
}

#[test]
fn a_write_that_fails_loses_nothing() {
    let scene = Scene::new();
    scene.run(&format!("{FUZZ} --calls 60"), &notes("fixed")).exits(3);
    let file = corpus_file(&scene).unwrap();
    let before = fs::read(&file).unwrap();
    // The state gets a disk of its own, which is then filled.
    let script = "cp -R .toolcanary kept; mount -t tmpfs -o size=64k none .toolcanary; \
        cp -R kept/. .toolcanary; \
                  cat /dev/zero >.toolcanary/filler || true; \"$@\"; cp -R .toolcanary/corpus after";
    let fuzz = scene.toolcanary(&format!("{FUZZ} --calls 400"), &notes("fixed"));
    let mut command = scene.command("unshare");
    let as_root = (!rustix::process::geteuid().is_root()).then_some(["--map-current-user", "--keep-caps"]);
    command.arg("--mount").args(as_root.into_iter().flatten()).args(["sh", "-ec", script, "sh"]);
    let report = Run::of(command.arg(fuzz.get_program()).args(fuzz.get_args())).exits(0).report();
    report.assert_warns("No space left");
    assert_eq!(fs::read(scene.path("after").join(file.file_name().unwrap())).unwrap(), before);
}

#[test]
fn a_damaged_corpus_is_set_aside_and_a_later_one_is_left_alone() {
    let scene = Scene::new();
    let fuzz = format!("{FUZZ} --calls 400");
    scene.run(&fuzz, &notes("fixed")).exits(0);
    let file = corpus_file(&scene).unwrap();
    fs::write(&file, "{\"format_version\": 1, \"too").unwrap();
    scene.run(&fuzz, &notes("fixed")).exits(0).report().assert_warns("damaged");
    assert!(file.with_extension("json.damaged").exists() && probes_tried(&scene) > 0);
    fs::write(&file, "{\"format_version\": 99}").unwrap();
    scene.run(&fuzz, &notes("fixed")).exits(0).report().assert_warns("later toolcanary");
    assert_eq!(fs::read_to_string(&file).unwrap(), "{\"format_version\": 99}");
}
