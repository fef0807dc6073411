//! What a folder's own `toolcanary.toml` and saved state may and may not do.

use crate::support::fixtures::notes;
use crate::support::{Run, Scene};

const SETTINGS: &str = "version = 1\n\n[fuzz]\ncalls = 400\nseed = 5\njobs = 1\nworkspace = \"data\"\n";

#[test]
fn settings_fill_in_flags_however_the_file_was_saved() {
    let crlf = format!("\u{feff}{}", SETTINGS.replace('\n', "\r\n"));
    let utf16: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [SETTINGS.as_bytes(), crlf.as_bytes(), &utf16] {
        let scene = Scene::new();
        scene.write("toolcanary.toml", content);
        let run = scene.run("fuzz --format json --calls 3", &notes("fixed")).exits(3).says("\"seed\": 5");
        assert_eq!(run.report().stats.calls, 3);
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (text, cause) in [
        ("[fuzz]\ntme = 1\n", "line 2"),
        ("[fuzz]\ntime = \"soon\"\n", "500ms"),
        ("version = 9\n", "version 9"),
    ] {
        let scene = Scene::new();
        scene.write("toolcanary.toml", text);
        scene.run("fuzz", &notes("fixed")).exits(2).complains("toolcanary.toml").complains(cause);
    }
}

#[test]
fn a_found_file_cannot_reach_beyond_its_folder() {
    let scene = Scene::new();
    scene.write(
        "toolcanary.toml",
        format!("{SETTINGS}output = \"out.txt\"\nmounts = [\"missing\"]\npass-env = [\"UNSET\"]\n"),
    );
    scene.run("fuzz", &notes("fixed")).exits(0).says("ignored: pass-env, mounts, output");
    assert!(!scene.path("out.txt").exists());

    scene.write("toolcanary.toml", format!("{SETTINGS}output = \"out.txt\"\n"));
    scene.run("fuzz --config toolcanary.toml", &notes("fixed")).exits(0);
    assert!(std::fs::read_to_string(scene.path("out.txt")).unwrap().contains("Reached 2 of 2 tools"));
}

#[test]
fn state_follows_no_link() {
    let scene = Scene::new();
    scene.shell("mkdir elsewhere; ln -s elsewhere .toolcanary");
    scene.fuzz("--calls 10", &notes("flawed")).exits(1).says("could not be saved");
    assert_eq!(std::fs::read_dir(scene.path("elsewhere")).unwrap().count(), 0);
}

#[test]
fn a_strangers_finding_cannot_mount_what_its_command_names() {
    let scene = Scene::new();
    let id = scene.fuzz("--calls 10", &notes("flawed")).exits(1).report().findings.remove(0).id;
    let as_another_user = |server: &[String]| {
        Run::of(scene.toolcanary(&format!("replay {id}"), server).env("XDG_CACHE_HOME", scene.path("cache")))
    };
    as_another_user(&[]).exits(2).complains("outside this folder");
    as_another_user(&notes("flawed")).exits(1);
}
