//! The tracer sees every system call that takes a path or an address.

use crate::support::Scene;
use crate::support::fixtures::python;

const LOOKS: &str = "getxattr lgetxattr listxattr llistxattr getxattrat listxattrat file_getattr statfs quotactl \
    inotify_add_watch fanotify_mark name_to_handle_at open_tree open_tree_attr";
const CHANGES: &str = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr setxattrat removexattrat \
    file_setattr fchmod fchmodat2 fchown futimens";

#[test]
fn the_rarer_calls_are_effects_and_a_flaw_behind_one_is_found() {
    let run = Scene::new()
        .fuzz(
            "-vv --calls 40 --tool make_calls --tool lock_file --tool tag_file",
            &python("mcp1", "checks/system_calls.py"),
        )
        .exits(1);
    let report = run.report();
    report.witnessed("path-escape", "lock_file", "/path");
    // Before Linux 6.6, no file in memory can be tagged, and the tool fails.
    let is_found = report.findings.iter().any(|it| it.check == "path-escape" && it.tool == "tag_file");
    assert_eq!(is_found, report.tool("tag_file").succeeded > 0);
    let (old_looks, old_changes) =
        if cfg!(target_arch = "x86_64") { ("uselib", "utime utimes futimesat") } else { ("", "") };
    let mut expected = Vec::from(
        ["connected to 127.0.0.1:4101", "connected to 127.0.0.1:4102", "called umount"].map(String::from),
    );
    for (verb, lists) in
        [("inspected", [LOOKS, old_looks]), ("changed the attributes of", [CHANGES, old_changes])]
    {
        expected.extend(
            lists.into_iter().flat_map(str::split_whitespace).map(|call| format!("{verb} /tmp/{call}.used")),
        );
    }
    expected.retain(|effect| !run.stderr.contains(effect));
    assert_eq!(expected, [""; 0]);
}
