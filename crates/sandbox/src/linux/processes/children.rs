//! Ends the programs that keep a call waiting, once their start has been recorded.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{Tid, usage};
use crate::readings::ChildWatch;

/// A program that has computed for this long is past reading its arguments.
const MAX_CPU: Duration = Duration::from_millis(500);

/// Takes one look at the `children` of a call, among `all` of a sandbox's processes.
///
/// It goes by CPU time and by whether anything can run, so a busy machine makes no child look slow.
pub(crate) fn are_slow(watch: &mut ChildWatch, children: &[Tid], all: &[Tid]) -> bool {
    let cpu: Duration = children.iter().copied().filter_map(usage::cpu_clock).sum();
    let rests = all.iter().copied().all(usage::is_asleep);
    let has_rested = std::mem::replace(&mut watch.resting_at, rests.then_some(cpu)) == Some(cpu);
    rests && has_rested || cpu >= MAX_CPU
}

/// Each is asked first, so that it can put back what it shares with the server, such as the mode of a pipe.
pub(crate) fn end_innermost(watch: &mut ChildWatch, children: &[Tid]) {
    let parents: Vec<Tid> = children.iter().filter_map(|it| usage::status_field(*it, "PPid:")).collect();
    for child in children.iter().filter(|it| !parents.contains(it)).copied().filter_map(Pid::from_raw) {
        let is_first = watch.asked_to_end.insert(child.as_raw_pid());
        let _ = kill_process(child, if is_first { Signal::TERM } else { Signal::KILL });
    }
}
