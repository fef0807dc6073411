//! The Dask driver, with a real scheduler and workers in a network that has only loopback.

use super::{DEMO, assert_rows, flawed, sound, with_manifest};
use crate::support::Run;
use crate::support::fixtures::{installed, repository};

#[test]
fn a_worker_that_is_killed_loses_no_server() {
    // Slow enough to be caught in the middle.
    let slow = |entry: String| entry.replace(DEMO, &format!("sleep 0.3; {DEMO}"));
    let scene = with_manifest(&[sound("a"), flawed("b"), sound("c")].map(slow));
    let mut command = scene.command("unshare");
    command.args(["--map-root-user", "--net", &installed("cluster/bin/python")]);
    command.arg(repository().join("cluster/tests/kill_a_worker.py"));
    command.args([
        "--toolcanary",
        env!("CARGO_BIN_EXE_toolcanary"),
        "--reports",
        "shards",
        "--format",
        "json",
    ]);
    let run = Run::of(command.args(["--", "--manifest", "servers.toml", "--jobs", "1"]));
    let run = run.exits(1).complains("killed a worker in the middle of a server");
    assert_rows(&run, &[("a", "tested"), ("b", "tested"), ("c", "tested")]);
    let report = run.report();
    assert!(report.complete);
    let id = &report.witnessed_in("path-escape", "read_note").id;
    scene.run(&format!("replay shards/findings/{id}.json"), &[]).exits(1);
}
