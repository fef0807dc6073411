//! The process that a client starts for one event.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use toolcanary_text::clients::{Dialect, Hooks};
use tracing::debug;

use super::dialect;
use super::event::{Answer, Event};
use crate::error::Error;
use crate::{ids, private, processes};

/// Below the time that the clients give a hook, after which most of them let the call through.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(25);
const START_TIMEOUT: Duration = Duration::from_secs(10);

/// One run of a hook.
pub struct HookCall<'a> {
    pub hooks: &'static Hooks,
    /// By default, a conversation is the client's process.
    pub conversation: Option<String>,
    /// A command that runs [`serve_resident`](super::serve_resident) on the path that is added to it.
    pub resident_command: Vec<OsString>,
    /// All else that tells one resident guard from another, such as the user's folders.
    pub settings: String,
    /// It is asked only if the resident guard fails.
    pub only_watches: &'a dyn Fn() -> bool,
}

/// What the client is to be told. An error is for an event that cannot be read.
pub fn answer_hook(hook: &HookCall, input: &[u8]) -> Result<Value, Error> {
    let unreadable = |why: &str| Error::Input(format!("this is no event of {}, since {why}", hook.hooks.id));
    let raw = toolcanary_protocol::parse_leniently(&toolcanary_text::decode_text(input));
    let raw = raw.filter(Value::is_object).ok_or_else(|| unreadable("it is not a JSON object"))?;
    let steps = dialect::steps(hook.hooks.dialect, &raw).map_err(|why| unreadable(&why))?;
    if steps.is_empty() {
        return Ok(dialect::render(hook.hooks.dialect, &raw, Answer::Pass));
    }
    let text = |value: &Value| value.as_str().filter(|it| !it.is_empty()).map(str::to_owned);
    let root = text(&raw["workspace_roots"][0]).map(PathBuf::from);
    let folder = text(&raw["cwd"]).map(PathBuf::from).or(root.clone());
    let folder = std::path::absolute(folder.unwrap_or_else(|| ".".into())).unwrap_or_else(|_| "/".into());
    // Claude Code's own folder follows each `cd`.
    let named = std::env::var_os("CLAUDE_PROJECT_DIR").filter(|_| hook.hooks.dialect == Dialect::ClaudeCode);
    let project =
        root.into_iter().chain(named.map(PathBuf::from)).chain([folder.clone()]).find(|it| it.is_dir());
    let conversation = hook.conversation.clone().unwrap_or_else(processes::client_name);
    let session = text(&raw["conversation_id"]).or(text(&raw["session_id"])).unwrap_or(conversation.clone());
    let event = Event { session, conversation, folder, steps };
    let answer =
        ask_resident(hook, &event, project.as_deref().unwrap_or("/".as_ref())).unwrap_or_else(|error| {
            let folder = private::runtime_folder();
            let why = format!(
                "its resident guard does not answer ({error}). See that {} is yours alone and can be written",
                folder.display()
            );
            Answer::to_fault(event.steps.last(), &why, (hook.only_watches)())
        });
    Ok(dialect::render(hook.hooks.dialect, &raw, answer))
}

fn ask_resident(hook: &HookCall, event: &Event, project: &Path) -> io::Result<Answer> {
    let folder = private::runtime_folder();
    private::claim_folder(&folder)?;
    // Another build may word its messages differently.
    let built =
        hook.resident_command.first().and_then(|program| Path::new(program).metadata().ok()?.modified().ok());
    let key = format!("{:?}", (hook.hooks.id, &hook.settings, &event.session, &event.conversation, built));
    let socket = folder.join(format!("hook-{:.24}.sock", ids::digest(key)));
    let request = serde_json::to_vec(event)?;
    let exchange = || {
        let mut stream = connect(hook, &socket, project)?;
        stream.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        stream.set_write_timeout(Some(ANSWER_TIMEOUT))?;
        stream.write_all(&request)?;
        stream.shutdown(Shutdown::Write)?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer)?;
        Ok(serde_json::from_slice(&answer)?)
    };
    // One that was just ending has hung up.
    exchange().or_else(|error: io::Error| match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Err(error),
        _ => exchange(),
    })
}

/// Starts a resident guard if none listens.
fn connect(hook: &HookCall, socket: &Path, project: &Path) -> io::Result<UnixStream> {
    let start = || {
        debug!(project = %project.display(), "starting a resident guard, since none listens");
        let (program, words) = hook.resident_command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(words).arg(socket).current_dir(project);
        command.env(super::resident::CLIENT_VARIABLE, processes::client_id().to_string());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
    };
    let started = Instant::now();
    // One that has not started in all that time gets no second try.
    crate::socket::connect_or_start(socket, START_TIMEOUT, start).map_err(|error| {
        if started.elapsed() < START_TIMEOUT { error } else { io::ErrorKind::TimedOut.into() }
    })
}
