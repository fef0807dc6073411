//! Finds out whether a rule's action can happen at all, by running the commands of its `breaks` trace.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use toolcanary_fuzz::with_our_hosts;
use toolcanary_report::shorten_error;
use toolcanary_sandbox::{Exit, Sandbox, SandboxSpec};

use crate::error::Error;
use crate::options::Options;
use crate::rule::Rule;

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The command of the sandbox that a rule is rehearsed in. A skill's paths may start in its own `folder`.
pub fn rehearsal_command(rule: &Rule, folder: &Path) -> Vec<String> {
    let commands = rule.breaks.iter().filter_map(|step| step.trim().strip_prefix("run:")).map(str::trim);
    let script = with_our_hosts(&commands.collect::<Vec<_>>().join("\n"));
    let either = r#"sh -c "$1" || { cd "$2" && sh -c "$1" >/dev/null 2>&1; }"#;
    ["sh", "-c", either, "sh", &script, &folder.to_string_lossy()].map(str::to_owned).to_vec()
}

/// Why the action cannot happen, if it cannot.
pub(super) fn obstacle(spec: &Arc<SandboxSpec>, options: &Options) -> Result<Option<String>, Error> {
    let (mut sandbox, pipes) = Sandbox::empty(spec)?;
    let interrupt = options.interrupt.clone();
    sandbox.start(spec, &str::to_owned, move || interrupt.load(Ordering::Relaxed))?;
    drop(pipes.to_target);
    sandbox.drain_into_log(pipes.from_target);
    let started = Instant::now();
    let how = loop {
        match sandbox.end() {
            Some(Exit::Exited(0)) => return Ok(None),
            Some(end) => break end.to_string(),
            None if started.elapsed() > options.call_timeout => break "did not end".to_owned(),
            None if options.interrupt.load(Ordering::Relaxed) => return Err(Error::Stopped),
            None => std::thread::sleep(POLL_INTERVAL),
        }
    };
    let said = shorten_error(sandbox.take_log().trim(), 200);
    Ok(Some(format!("the command of its `breaks` trace {how}: {said:?}")))
}
