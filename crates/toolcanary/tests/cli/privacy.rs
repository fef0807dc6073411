//! What toolcanary keeps for itself is private to its owner.

use std::os::unix::fs::MetadataExt;

use crate::support::fixtures::{node, notes};
use crate::support::{Run, Scene, fuzz_arguments, snapshot};

#[track_caller]
fn assert_private(scene: &Scene, folder: &str) {
    let (folder, owner) = (scene.path(folder), scene.path("").metadata().unwrap().uid());
    let paths: Vec<_> = snapshot(&folder).into_keys().collect();
    assert!(!paths.is_empty(), "{} is empty", folder.display());
    for path in paths.iter().chain([&folder]) {
        let about = path.metadata().unwrap();
        let mode = if about.is_dir() { 0o700 } else { 0o600 };
        assert_eq!((about.mode() & 0o777, about.uid()), (mode, owner), "{}", path.display());
    }
}

/// A scene that is another user's if the tests run as root, which is how a home looks under `sudo`.
fn users_scene() -> Scene {
    let scene = Scene::new();
    scene.write(".mcp.json", r#"{"mcpServers": {"a": {"command": "node"}}}"#);
    scene.shell("mkdir home; [ $(id -u) != 0 ] || chown -R 61357:61357 .");
    scene
}

#[test]
fn saved_state_the_cache_and_backups_are_their_owner_s_alone() {
    let scene = users_scene();
    let mut fuzz = scene.toolcanary(&fuzz_arguments("--calls 40"), &notes("flawed"));
    Run::of(fuzz.env("XDG_CACHE_HOME", scene.path("home/cache"))).exits(1);
    assert_private(&scene, ".toolcanary");
    assert_private(&scene, "home/cache/toolcanary/grants");
    assert_eq!(scene.path("home/cache/toolcanary").metadata().unwrap().mode() & 0o777, 0o700);
    Run::of(scene.toolcanary("guard install .mcp.json", &[]).env("HOME", scene.path("home"))).exits(0);
    let mut guard = scene.toolcanary("guard", &node("guard/desk.mjs"));
    Run::of(guard.env("HOME", scene.path("home")).env_remove("XDG_CONFIG_HOME")).exits(0);
    assert_private(&scene, "home/.local");
    let owner = |path: &std::path::Path| path.metadata().unwrap().uid();
    assert!(snapshot(&scene.path("home")).keys().all(|path| owner(path) == owner(&scene.path("home"))));
}

#[test]
fn a_state_folder_that_is_open_to_others_is_closed_and_no_link_in_it_is_followed() {
    let scene = Scene::new();
    scene.copy_fixture("stored/1/state", ".toolcanary");
    scene.shell(
        "chmod -R go+rX .toolcanary data; ln -s ../data .toolcanary/link; ln data/note.md .toolcanary/note",
    );
    scene.run("guard learn", &[]).exits(0);
    scene.shell("rm .toolcanary/link .toolcanary/note");
    assert_private(&scene, ".toolcanary");
    for outside in ["data", "data/hello.txt", "data/note.md"] {
        assert_ne!(scene.path(outside).metadata().unwrap().mode() & 0o004, 0, "{outside}");
    }
}
