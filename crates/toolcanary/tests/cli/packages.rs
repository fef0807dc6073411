//! The wheel, the npm packages, and toolcanary in the cache of `uvx` or `npx`.
//! The packages here carry a shell, which is quick to pack and does what a test tells it.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::fixtures::{repository, test_env};
use crate::support::{Run, Scene, Talker};

const LICENCES: [&str; 4] = ["LICENSE-APACHE", "LICENSE-MIT", "NOTICE", "THIRD-PARTY-LICENSES"];
const LAUNCHER: &str = "node_modules/.bin/toolcanary";

fn pack(scene: &Scene, binary: &[u8], version: &str) -> Run {
    for name in LICENCES.into_iter().chain(["README.md"]) {
        scene.write(&format!("source/{name}"), name);
    }
    scene.write("source/toolcanary", binary);
    let mut python = scene.command("python3");
    Run::of(python.arg("-B").arg(repository().join("packaging/pack.py")).args(["source", version, "dist"]))
}

fn shell_binary() -> Vec<u8> {
    std::fs::read("/bin/sh").unwrap()
}

fn installed_by_npm() -> Scene {
    let scene = Scene::new();
    pack(&scene, &shell_binary(), "1.2.3").exits(0);
    scene.shell("npm install --prefix . --cache cache --offline --no-audit ./dist/npm/*.tgz");
    scene
}

/// The launcher, in a Node that first runs `prelude`.
fn launcher(scene: &Scene, prelude: &str) -> Command {
    let mut node = scene.command("node");
    node.arg("--require").arg(scene.write("prelude.cjs", prelude)).arg(LAUNCHER);
    node
}

/// The headers of a program for macOS: its processor, and one load command that names the oldest system.
fn mach_o(processor: u32, command: [u32; 4]) -> Vec<u8> {
    [0xfeed_facf, processor, 0, 2, 1, 16, 0, 0]
        .into_iter()
        .chain(command)
        .flat_map(u32::to_le_bytes)
        .collect()
}

#[test]
fn the_wheel_installs_the_binary_itself_and_its_licences() {
    let scene = Scene::new();
    pack(&scene, &shell_binary(), "1.2.3-rc.1").exits(0).says("toolcanary-1.2.3rc1-py3-none-manylinux_2_");
    let mut uv = scene.command(test_env().join("uv/bin/uv"));
    uv.args(["pip", "install", "--offline", "--no-cache", "--no-index", "--find-links", "dist/pypi"]);
    Run::of(uv.args(["--python", "python3", "--target", "site", "toolcanary"])).exits(0);

    Run::of(scene.command(scene.path("site/bin/toolcanary")).args(["-c", "exit 7"])).exits(7);
    assert!(std::fs::read(scene.path("site/bin/toolcanary")).unwrap() == shell_binary());
    for name in LICENCES {
        assert!(scene.path(&format!("site/toolcanary-1.2.3rc1.dist-info/licenses/{name}")).is_file());
    }
}

#[test]
fn a_package_is_named_for_the_machines_that_can_run_its_binary() {
    for (binary, wheel, npm) in [
        (mach_o(0x0100_000c, [0x32, 16, 1, 0x000b_0000]), "macosx_11_0_arm64.whl", "darwin-arm64"),
        (mach_o(0x0100_000c, [0x32, 16, 1, 0x000d_0300]), "macosx_14_0_arm64.whl", "darwin-arm64"),
        (mach_o(0x0100_0007, [0x24, 16, 0x000a_0c00, 0]), "macosx_10_12_x86_64.whl", "darwin-x64"),
    ] {
        pack(&Scene::new(), &binary, "1.2.3").exits(0).says(wheel).says(&format!("{npm}-1.2.3.tgz"));
    }
    pack(&Scene::new(), b"#!/bin/sh\n", "1.2.3").exits(1).says("not a 64-bit program");
    pack(&Scene::new(), &shell_binary()[..1000], "1.2.3").exits(1).says("damaged");
}

#[test]
fn the_launcher_passes_on_streams_signals_and_the_status() {
    let scene = installed_by_npm();
    Run::of(scene.command(scene.path(LAUNCHER)).args(["-c", "echo \"<$0>\" >&2; exit 7", "a  b"]))
        .exits(7)
        .complains("<a  b>");

    // An older Node has no execve, and runs the binary as a child.
    for prelude in ["", "delete process.execve"] {
        let killed = Run::of(launcher(&scene, prelude).args(["-c", "kill -TERM $$"]));
        assert_eq!(killed.status.signal(), Some(Signal::TERM.as_raw()));

        for signal in [Signal::HUP, Signal::INT, Signal::TERM] {
            let script =
                "trap 'echo caught; exit 9' HUP INT TERM; while read -r line; do echo got $line; done";
            let mut talker = Talker::start(launcher(&scene, prelude).args(["-c", script]), false);
            writeln!(talker.child.stdin.as_ref().unwrap(), "this").unwrap();
            assert_eq!(talker.line(), "got this");
            kill_process(Pid::from_child(&talker.child), signal).unwrap();
            assert_eq!(talker.line(), "caught");
            assert_eq!(talker.child.wait().unwrap().code(), Some(9));
        }
    }
}

#[test]
fn the_launcher_says_why_it_has_no_binary() {
    let scene = installed_by_npm();
    let on_windows = "Object.defineProperty(process, 'platform', { value: 'win32' })";
    Run::of(&mut launcher(&scene, on_windows)).exits(3).complains("no binary for win32-");

    scene.shell("chmod a-x node_modules/toolcanary-*/bin/toolcanary");
    Run::of(&mut launcher(&scene, "")).exits(3).complains("cannot run");

    scene.shell("rm -r node_modules/toolcanary-*");
    Run::of(&mut launcher(&scene, "")).exits(3).complains("--include=optional");
    let on_musl = "process.report.getReport = () => ({ header: {} })";
    Run::of(&mut launcher(&scene, on_musl)).exits(3).complains("without glibc");
}

/// toolcanary, from that folder of the scene.
fn cached(scene: &Scene, folder: &str) -> Command {
    let binary = env!("CARGO_BIN_EXE_toolcanary");
    scene.shell(&format!("mkdir -p {folder}; ln '{binary}' {folder}/ || cp '{binary}' {folder}/"));
    let mut command = scene.command(scene.path(folder).join("toolcanary"));
    command.env("HOME", scene.path("home")).env_remove("XDG_CONFIG_HOME");
    command
}

#[test]
fn guard_install_writes_no_path_that_lies_in_a_cache() {
    let scene = Scene::new();
    let config = r#"{"mcpServers": {"notes": {"command": "cat"}}}"#;
    scene.write(".mcp.json", config);
    for (folder, remedy) in [
        ("uv/archive-v0/a/bin", "uv tool install toolcanary"),
        (".npm/_npx/a/node_modules/toolcanary-linux-x64/bin", "npm install --global toolcanary"),
        (".cache/pipx/a/bin", "pipx install toolcanary"),
    ] {
        Run::of(cached(&scene, folder).args(["guard", "install", ".mcp.json"])).exits(2).complains(remedy);
        assert_eq!(std::fs::read_to_string(scene.path(".mcp.json")).unwrap(), config);
    }
    Run::of(cached(&scene, "uv/tools/toolcanary/bin").args(["guard", "install", ".mcp.json"])).exits(0);
}

#[test]
fn under_uvx_a_server_gets_the_users_python() {
    for (folder, python) in [("uv/archive-v0/a/bin", "the user's"), (".venv/bin", "toolcanary's")] {
        let scene = Scene::new();
        scene.write_script(&format!("{folder}/python"), "echo \"toolcanary's\" >&2");
        scene.write_script("bin/python", "echo \"the user's\" >&2");
        let path = format!("{}:{}", scene.path(folder).display(), scene.path("bin").display());
        Run::of(cached(&scene, folder).env("PATH", path).args(["guard", "--", "python"])).complains(python);
    }
}
