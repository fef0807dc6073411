//! A look from the host at the processes of one test.

use std::time::{Duration, Instant};
use std::{fs, thread};

/// The command lines that hold `label`.
pub fn labelled(label: &str) -> Vec<String> {
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| fs::read(entry.path().join("cmdline")).ok())
        .map(|line| String::from_utf8_lossy(&line).replace('\0', " "))
        .filter(|line| line.contains(label))
        .collect()
}

/// Whether the condition came true in time.
pub fn eventually(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(10));
    }
    true
}

#[track_caller]
pub fn assert_none_left(label: &str) {
    // The kernel takes a moment to empty a PID namespace.
    let are_gone = eventually(Duration::from_secs(5), || labelled(label).is_empty());
    assert!(are_gone, "processes were left behind: {:#?}", labelled(label));
}
