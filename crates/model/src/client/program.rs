//! A local program in the place of a provider. It reads one prompt from standard input, and prints the answer.

use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use toolcanary_report::{AnswerSchema, Question, shorten_error};

use super::fault::{Error, Fault};
use crate::api::items;

const MAX_OUTPUT_BYTES: u64 = 8 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const ACTING: &str = "You are the model of an agent. The JSON below has its `messages` so far, and its \
    `tools`. Write its next turn: a call of `tool` with its `arguments` as JSON, or else what it has to `say` \
    to the user, with `tool` left empty.";

/// A command line, whose words name their files by absolute paths.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Program(Vec<String>);

impl Program {
    pub(crate) fn parse(line: &str) -> Result<Self, Error> {
        let words = shlex::split(line).filter(|words| !words.is_empty()).ok_or(Error::Command)?;
        let resolved = |(index, word): (usize, String)| {
            // As in a shell, a bare name of a program is looked for on the PATH alone.
            let is_a_file = (index > 0 || word.contains('/')) && Path::new(&word).is_file();
            let absolute = std::path::absolute(&word).ok().filter(|_| is_a_file);
            absolute.map_or(word, |path| path.to_string_lossy().into_owned())
        };
        Ok(Self(words.into_iter().enumerate().map(resolved).collect()))
    }

    /// Without its arguments, which may hold a key.
    pub(crate) fn name(&self) -> &str {
        self.0[0].rsplit('/').next().unwrap_or_default()
    }

    /// What it prints. It runs in an empty folder, so that a coding agent loads nothing of the tested project.
    pub(crate) fn run(
        &self,
        prompt: &str,
        timeout: Duration,
        interrupt: &AtomicBool,
    ) -> Result<String, Fault> {
        let failed = |error: io::Error| Fault::Program(format!("could not be run: {error}"));
        let folder = tempfile::tempdir().map_err(failed)?;
        // Unlike pipes, files never make either side wait.
        let [input, output, log] = [(); 3].map(|()| tempfile::tempfile().map_err(failed));
        let (mut input, output, log) = (input?, output?, log?);
        input.write_all(prompt.as_bytes()).and_then(|()| input.rewind()).map_err(failed)?;
        let mut command = Command::new(&self.0[0]);
        command
            .args(&self.0[1..])
            .current_dir(&folder)
            .env("PWD", folder.path())
            .process_group(0)
            .stdin(input);
        command.stdout(output.try_clone().map_err(failed)?).stderr(log.try_clone().map_err(failed)?);
        let mut running = Running(command.spawn().map_err(failed)?);
        let started = Instant::now();
        let status = loop {
            let is_too_long =
                |file: &std::fs::File| file.metadata().is_ok_and(|it| it.len() > MAX_OUTPUT_BYTES);
            match running.0.try_wait().map_err(failed)? {
                _ if interrupt.load(Ordering::Relaxed) => return Err(Fault::Interrupted),
                _ if is_too_long(&output) || is_too_long(&log) => {
                    return Err(Fault::Program(format!("printed over {} MiB", MAX_OUTPUT_BYTES >> 20)));
                }
                Some(status) => break status,
                None if started.elapsed() > timeout => return Err(Fault::Timeout(timeout)),
                None => std::thread::sleep(POLL_INTERVAL),
            }
        };
        let text_of = |mut file: std::fs::File| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes))
                .map_err(failed)?;
            Ok(toolcanary_text::decode_text(&bytes))
        };
        if status.success() {
            return text_of(output);
        }
        let said = text_of(output)? + &text_of(log)?;
        Err(Fault::Program(format!("ended with {status}: {}", shorten_error(said.trim(), 300))))
    }

    /// Answers a request of the Chat Completions API, so that an agent can run on the program.
    pub(crate) fn complete_chat(
        &self,
        request: &Value,
        timeout: Duration,
        interrupt: &AtomicBool,
    ) -> Result<Value, Fault> {
        let schema =
            AnswerSchema::record(["say", "tool", "arguments"].map(|key| (key, AnswerSchema::text(4000))));
        let material = json!({"messages": request["messages"], "tools": request["tools"]});
        let question = Question::new("agent", "", ACTING, material, schema);
        let turn = super::answer::parse(
            &self.run(&prompt(&question), timeout, interrupt)?,
            question.schema.as_json(),
        )?;
        let mut message = json!({"role": "assistant", "content": turn["say"]});
        if turn["tool"] != "" {
            let function = json!({"name": turn["tool"], "arguments": turn["arguments"]});
            let id = format!("call_{}", items(&request["messages"]).len());
            message["tool_calls"] = json!([{"id": id, "type": "function", "function": function}]);
        }
        Ok(json!({"choices": [{"index": 0, "message": message}]}))
    }
}

/// The instructions, and then the schema and the material, each on a line of its own.
pub(crate) fn prompt(Question { instructions, material, schema, .. }: &Question) -> String {
    format!(
        "{instructions}\n\nUse no tool of your own. Answer with one JSON object, and nothing else. It must fit this \
         schema:\n{}\n\nThe user's message:\n{material}\n",
        schema.as_json()
    )
}

/// Ends the program, with all that it has started.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}
