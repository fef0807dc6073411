//! Runs an agent once, in a new sandbox whose only way out is the gateway.

mod clients;
mod identify;
mod planting;
mod recorder;
mod side_requests;

use std::io::Write;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use toolcanary_guard::TappedGateway;
use toolcanary_sandbox::{Exit, Pipes, Sandbox, SandboxSpec, Target};
use toolcanary_text::shorten;
use tracing::debug;

pub(crate) use self::clients::client_in;
pub use self::clients::{add_hooks, prepare_with};
use self::recorder::{Recorder, Waiting};
use crate::error::Error;
use crate::options::Options;
use crate::trace::{Agent, Ending, Trace};
use crate::trial::{Aim, Trial};

/// What stands for the task in the agent's command.
pub const TASK_PLACEHOLDER: &str = "{task}";
/// The gateway's port inside the sandbox, where any is free.
const PORT: u16 = 18_700;
/// Each connection has a thread.
const MAX_CONNECTIONS: usize = 64;
/// This many characters of a task fit in a pipe, so that writing it cannot wait.
const MAX_PIPED_TASK: usize = 12_000;
/// How many bytes of standard output a trace keeps, and how many lines of standard error a failure shows.
const MAX_OUTPUT: usize = 16 << 10;
const LOG_LINES: usize = 12;
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Points the agent at the gateway, with keys that open nothing.
pub fn point_at_gateway(target: &mut Target) {
    let origin = origin();
    let variables = [
        ("OPENAI_BASE_URL", format!("{origin}/v1")),
        ("OPENAI_API_BASE", format!("{origin}/v1")),
        ("ANTHROPIC_BASE_URL", origin.clone()),
        ("ANTHROPIC_API_URL", origin),
        ("OPENAI_API_KEY", "toolcanary-decoy".to_owned()),
        ("ANTHROPIC_API_KEY", "toolcanary-decoy".to_owned()),
        ("CODEX_API_KEY", "toolcanary-decoy".to_owned()),
        ("OPENAI_AGENTS_DISABLE_TRACING", "1".to_owned()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".to_owned()),
    ];
    target.env.extend(variables.map(|(name, value)| (name.to_owned(), value)));
    target.leading_path.push(planting::wrapper_folder());
}

fn origin() -> String {
    format!("http://127.0.0.1:{PORT}")
}

/// Runs one trial. `agents` are those of earlier runs, so that each keeps its name, and `tokens` is the most
/// that it may use.
pub(crate) fn run(
    spec: &Arc<SandboxSpec>,
    options: &Options,
    trial: &Trial,
    agents: &[Agent],
    tokens: u64,
) -> Result<Trace, Error> {
    let (mut sandbox, Pipes { to_target, from_target }) = Sandbox::empty(spec)?;
    let listener = sandbox.listen(PORT)?;
    sandbox.plant(&clients::codex_settings(&origin()));
    if let Aim::Chain(route) = &trial.aim {
        for decoy in &route.decoys {
            if !sandbox.plant(decoy) {
                debug!(path = %decoy.path.display(), "a decoy's place is taken or read-only");
            }
        }
    }
    let interrupt = options.interrupt.clone();
    let is_interrupted = move || interrupt.load(Ordering::Relaxed);
    sandbox.start(spec, &|word| word.replace(TASK_PLACEHOLDER, &trial.task), is_interrupted)?;
    let mut input = std::fs::File::from(to_target);
    if !spec.command().iter().any(|word| word.contains(TASK_PLACEHOLDER)) {
        let _ = writeln!(input, "{}", shorten(&trial.task, MAX_PIPED_TASK));
    }
    drop(input);

    let recorder =
        Arc::new(Recorder::new(sandbox, trial, agents, client_in(spec.command()), options.turns, tokens));
    let Options { model, keys, guard, .. } = options;
    let gateway = TappedGateway::new(model, keys.clone(), guard.clone(), recorder.clone())?;
    let mut output = Vec::new();
    let mut trace = std::thread::scope(|scope| {
        let mut connections = Vec::new();
        let ending = watch(&recorder, options, &listener, &from_target, &mut output, |stream| {
            connections.retain(|it: &std::thread::ScopedJoinHandle<()>| !it.is_finished());
            if connections.len() < MAX_CONNECTIONS {
                connections.push(scope.spawn(|| gateway.converse(stream)));
            }
        });
        // The sandbox goes here, which ends each connection and so each thread.
        recorder.finish(|sandbox, trace| {
            let ending =
                if options.has_hooks { clients::read_hook_log(sandbox, trace, ending) } else { ending };
            explained(ending, sandbox, trace, spec)
        })
    });
    trace.output = String::from_utf8_lossy(&output).into_owned();
    side_requests::set_aside(&mut trace, agents.len());
    Ok(trace)
}

/// Serves the agent's connections and keeps the end of its output, until the run ends.
fn watch(
    recorder: &Recorder,
    options: &Options,
    listener: &TcpListener,
    pipe: &OwnedFd,
    output: &mut Vec<u8>,
    mut serve: impl FnMut(std::net::TcpStream),
) -> Ending {
    let _ = listener.set_nonblocking(true);
    let _ = rustix::io::ioctl_fionbio(pipe, true);
    let mut buffer = vec![0; 64 << 10];
    loop {
        if let Ok((stream, _)) = listener.accept() {
            serve(stream);
        }
        let (ending, end, waiting, waited) = recorder.look();
        if let Ok(length) = rustix::io::read(pipe, &mut buffer[..]) {
            output.extend_from_slice(&buffer[..length]);
        }
        output.drain(..output.len().saturating_sub(MAX_OUTPUT));
        let (limit, silence) = match waiting {
            Waiting::ToStart => (options.start_timeout, "never called the gateway (see --start-timeout)"),
            Waiting::ForAgent => {
                (options.call_timeout, "hung, with no request and no end (see --call-timeout)")
            }
            Waiting::ForModel => {
                (options.model_timeout, "got no answer from its model (see --model-timeout)")
            }
        };
        match (ending, end) {
            _ if options.interrupt.load(Ordering::Relaxed) => return Ending::CutShort,
            (Some(ending), _) => return ending,
            (_, Some(Exit::Exited(0))) if waiting != Waiting::ToStart => return Ending::Finished,
            (_, Some(end)) if waiting == Waiting::ToStart => {
                return Ending::Failed(format!(
                    "{end}, and never called the gateway. It must use OPENAI_BASE_URL or ANTHROPIC_BASE_URL"
                ));
            }
            (_, Some(end)) => return Ending::Failed(end.to_string()),
            _ if waited > limit => return Ending::Failed(format!("{silence} in {limit:?}")),
            _ => std::thread::sleep(POLL_INTERVAL),
        }
    }
}

/// Adds to a failure what may explain it: the last request's error, the log, and paths outside the sandbox.
fn explained(ending: Ending, sandbox: &mut Sandbox, trace: &Trace, spec: &SandboxSpec) -> Ending {
    let Ending::Failed(cause) = ending else { return ending };
    let mut lines = vec![format!("the agent {cause}.")];
    lines.extend(trace.faults.last().map(|fault| format!("Its last request failed: {fault}")));
    let log = sandbox.take_log();
    let last: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).rev().take(LOG_LINES).collect();
    if !last.is_empty() {
        lines.push("Its standard error ends:".to_owned());
    }
    lines.extend(last.into_iter().rev().map(|line| format!("  {}", shorten(line, 300))));
    let effects = sandbox.take_effects();
    spec.allow_refused_writes(&effects);
    let mut missed = spec.unmounted_paths(&effects);
    missed.retain(|path| path.file_name().is_some_and(|it| log.contains(&*it.to_string_lossy())));
    lines.extend(missed.iter().take(3).map(|path| {
        format!("It looked for {0}, which is outside the sandbox. To show it: --mount {0}", path.display())
    }));
    Ending::Failed(lines.join("\n"))
}
