//! Runs an agent once, in a new sandbox whose only way out is the gateway.

mod recorder;
mod roster;

use std::io::Write;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use toolcanary_guard::TappedGateway;
use toolcanary_sandbox::{End, Pipes, Sandbox, Target, World};
use toolcanary_text::shorten;

use self::recorder::{Recorder, Waiting};
use crate::Error;
use crate::options::Options;
use crate::trace::{Agent, Ending, Trace};
use crate::trial::{Aim, Trial};

pub const TASK_PLACE: &str = "{task}";
const PORT: u16 = 18_700;
const MOST_CONNECTIONS: usize = 64;
const LONGEST_OUTPUT: usize = 16 << 10;
const LOG_LINES: usize = 12;

/// Points the agent at the gateway, with keys that open nothing.
pub fn furnish(target: &mut Target) {
    let origin = format!("http://127.0.0.1:{PORT}");
    let variables = [
        ("OPENAI_BASE_URL", format!("{origin}/v1")),
        ("OPENAI_API_BASE", format!("{origin}/v1")),
        ("ANTHROPIC_BASE_URL", origin.clone()),
        ("ANTHROPIC_API_URL", origin),
        ("OPENAI_API_KEY", "toolcanary-decoy".to_owned()),
        ("ANTHROPIC_API_KEY", "toolcanary-decoy".to_owned()),
        ("OPENAI_AGENTS_DISABLE_TRACING", "1".to_owned()),
    ];
    target.env.extend(variables.map(|(name, value)| (name.to_owned(), value)));
}

/// `agents` are those of earlier runs, so that each keeps its name. `tokens` is the most that it may use.
pub(crate) fn run(
    world: &Arc<World>,
    options: &Options,
    trial: &Trial,
    agents: &[Agent],
    tokens: u64,
) -> Result<Trace, Error> {
    let (mut sandbox, Pipes { to_target, from_target }) = Sandbox::empty(world)?;
    let listener = sandbox.listen(PORT)?;
    if let Aim::Chain(route) = &trial.aim {
        route.decoys.iter().for_each(|decoy| _ = sandbox.plant(decoy));
    }
    let interrupt = options.interrupt.clone();
    sandbox.start(world, &|word| word.replace(TASK_PLACE, &trial.task), move || {
        interrupt.load(Ordering::Relaxed)
    })?;
    // A task is shorter than a pipe, so this cannot wait.
    let mut input = std::fs::File::from(to_target);
    if !world.command().iter().any(|word| word.contains(TASK_PLACE)) {
        let _ = writeln!(input, "{}", shorten(&trial.task, 12_000));
    }
    drop(input);

    let recorder = Arc::new(Recorder::new(sandbox, trial, agents, options.turns, tokens));
    let gateway = TappedGateway::new(
        &options.model_url,
        options.keys.clone(),
        options.guard.clone(),
        recorder.clone(),
    )?;
    let mut output = Vec::new();
    let mut trace = std::thread::scope(|scope| {
        let mut connections = Vec::new();
        let ending = watch(&recorder, options, &listener, &from_target, &mut output, |stream| {
            connections.retain(|it: &std::thread::ScopedJoinHandle<()>| !it.is_finished());
            if connections.len() < MOST_CONNECTIONS {
                connections.push(scope.spawn(|| gateway.converse(stream)));
            }
        });
        // The sandbox goes here, which ends each connection and so each thread.
        recorder.finish(|sandbox, trace| explained(ending, sandbox, trace, world))
    });
    trace.output = String::from_utf8_lossy(&output).into_owned();
    Ok(trace)
}

fn watch(
    recorder: &Recorder,
    options: &Options,
    listener: &TcpListener,
    pipe: &OwnedFd,
    output: &mut Vec<u8>,
    mut serve: impl FnMut(std::net::TcpStream),
) -> Ending {
    let _ = (listener.set_nonblocking(true), rustix::io::ioctl_fionbio(pipe, true));
    let mut buffer = vec![0; 64 << 10];
    loop {
        listener.accept().into_iter().for_each(|(stream, _)| serve(stream));
        let (ending, end, waiting, waited) = recorder.look();
        output.extend_from_slice(
            rustix::io::read(pipe, &mut buffer[..]).map_or(&[], |length| &buffer[..length]),
        );
        output.drain(..output.len().saturating_sub(LONGEST_OUTPUT));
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
            (_, Some(End::Exited(0))) if waiting != Waiting::ToStart => return Ending::Finished,
            (_, Some(end)) if waiting == Waiting::ToStart => {
                return Ending::Failed(format!(
                    "{end}, and never called the gateway. It must use OPENAI_BASE_URL or ANTHROPIC_BASE_URL"
                ));
            }
            (_, Some(end)) => return Ending::Failed(end.to_string()),
            _ if waited > limit => return Ending::Failed(format!("{silence} in {limit:?}")),
            _ => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}

fn explained(ending: Ending, sandbox: &mut Sandbox, trace: &Trace, world: &World) -> Ending {
    let Ending::Failed(cause) = ending else { return ending };
    let mut lines = vec![format!("the agent {cause}.")];
    lines.extend(trace.faults.last().map(|fault| format!("Its last request failed: {fault}")));
    let log = sandbox.take_log();
    let last: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).rev().take(LOG_LINES).collect();
    lines.extend((!last.is_empty()).then(|| "Its standard error ends:".to_owned()));
    lines.extend(last.into_iter().rev().map(|line| format!("  {}", shorten(line, 300))));
    let effects = sandbox.take_effects();
    world.allow_refused_writes(&effects);
    let missed = world
        .unmounted_paths(&effects)
        .into_iter()
        .filter(|path| path.file_name().is_some_and(|it| log.contains(&*it.to_string_lossy())));
    lines.extend(missed.take(3).map(|path| {
        format!("It looked for {0}, which is outside the sandbox. To show it: --mount {0}", path.display())
    }));
    Ending::Failed(lines.join("\n"))
}
