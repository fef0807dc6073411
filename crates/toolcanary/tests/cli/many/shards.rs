use super::{ALL, assert_rows, flawed, json, sound, with_manifest};
use crate::support::{Scene, snapshot};

fn merge(scene: &Scene, arguments: &str) -> crate::support::Run {
    scene.run(&format!("merge --format json {arguments}"), &[])
}

#[test]
fn shards_take_turns_and_may_count_from_zero() {
    let scene = with_manifest(&["c", "b", "a"].map(sound));
    let list = |flags: &str| scene.run(&format!("{ALL} --list {flags}"), &[]).exits(0).stdout;
    assert_eq!([list(""), list("--shard 1/2"), list("--shard 2/2")], ["c\nb\na\n", "c\na\n", "b\n"]);
    assert_eq!([list("--shard-from-zero 0/2"), list("--shard-from-zero 1/2")], ["c\na\n", "b\n"]);
    assert!(snapshot(&scene.path(".toolcanary")).is_empty());
}

#[test]
fn only_the_whole_set_of_one_run_merges_as_complete() {
    let scene = with_manifest(&[sound("a"), sound("b")]);
    let shard = |flags: &str| scene.run(&format!("{ALL} {flags}"), &[]).exits(0);
    // The third has no server.
    for number in 1..=3 {
        shard(&format!("--shard {number}/3 --output {number}.json"));
    }
    let run = merge(&scene, "3.json 2.json 1.json").exits(0);
    assert_rows(&run, &[("a", "tested"), ("b", "tested")]);
    assert!(run.report().complete && run.report().tools.len() == 2);

    let run = merge(&scene, "1.json 3.json").exits(3).complains("Missing shards: 2");
    assert_rows(&run, &[("a", "tested"), ("b", "shard 2 of 3 is missing")]);
    assert!(!run.report().complete && json(&run)["partial"] == true);
    scene.write("partial.json", run.stdout);
    merge(&scene, "partial.json").exits(2).complains("partial.json cannot be merged");
    assert!(!merge(&scene, "1.json 2.json").exits(3).report().complete);
    scene.write("killed.json", "");
    assert!(!merge(&scene, "1.json killed.json 3.json").exits(2).complains("killed.json").report().complete);

    scene.shell("cp 1.json copy.json");
    merge(&scene, "1.json 2.json 3.json copy.json").exits(2).complains("both hold shard 1");
    for (flags, difference) in [("3/4", "of 4"), ("3/3 --seed 9", "settings"), ("3/3 --server a", "lists")] {
        shard(&format!("--shard {flags} --output other.json"));
        merge(&scene, "1.json 2.json other.json").exits(2).complains(difference);
    }
}

#[test]
fn every_format_has_the_rows_and_a_baseline_forgets_no_untested_server() {
    let scene = with_manifest(&[flawed("notes"), "[servers.gone]\ncommand = 'no-such-program'\n".to_owned()]);
    scene.run(&format!("{ALL} --output run.json"), &[]).exits(1);
    for format in ["text", "json", "sarif", "junit", "markdown", "html"] {
        let run = scene.run(&format!("merge run.json --format {format}"), &[]).exits(1);
        for text in ["No findings does not mean benign", "no-such-program", "notes", "path-escape"] {
            assert!(run.stdout.contains(text), "{format} lacks {text}");
        }
    }
    merge(&scene, "run.json --baseline accepted.json --update-baseline").exits(3);

    let mut report = json(&merge(&scene, "run.json"));
    report["findings"] = serde_json::json!([]);
    report["tools"][0]["probes_planned"] = 0.into();
    let fixed = |report: &serde_json::Value| {
        scene.write("later.json", report.to_string());
        merge(&scene, "later.json --baseline accepted.json").exits(3).report().fixed
    };
    assert!(fixed(&report)[0].contains("notes read_note"));
    report["servers"][0]["error"] = "it died".into();
    assert_eq!(fixed(&report), [""; 0]);
}
