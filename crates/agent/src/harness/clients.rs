//! What the coding clients need in the sandbox: the way to the gateway, and the guard's hooks.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toolcanary_sandbox::{Decoy, DecoyKind, HOME, OWN_PROGRAM, Sandbox, Setup, Target};
use toolcanary_text::clients::{self, Client, Dialect, Hooks};
use toolcanary_text::shorten;

use crate::trace::{Ending, Trace};

/// Where a hook keeps its audit log, in the home folder.
const HOOK_LOG: &str = ".local/state/toolcanary/audit.jsonl";
/// It bounds the size of a trace.
const MAX_STOPS: usize = 16;

/// Those whose APIs the gateway speaks.
fn supported() -> impl Iterator<Item = (&'static Client, &'static Hooks)> {
    clients::with_hooks().filter(|(_, hooks)| matches!(hooks.dialect, Dialect::ClaudeCode | Dialect::Codex))
}

/// The name of the client that a command starts, as a program or as a package.
pub(crate) fn client_in(command: &[String]) -> Option<&'static str> {
    let is_runner = command.first().is_some_and(|it| ["npx", "bunx"].iter().any(|own| it.ends_with(own)));
    let mut words = command.iter().skip(usize::from(is_runner));
    let program = words.find(|word| !word.starts_with('-'))?.rsplit('/').next()?.split('@').next()?;
    supported().find(|(_, hooks)| [hooks.program, hooks.id].contains(&program)).map(|(client, _)| client.name)
}

/// Codex reads no variable for its provider's address.
pub(super) fn codex_settings(origin: &str) -> Decoy {
    let content = data_encoding::BASE64.encode(format!("openai_base_url = \"{origin}/v1\"\n").as_bytes());
    Decoy::new(Path::new(HOME).join(".codex/config.toml"), DecoyKind::Document { content })
}

/// Has `guard install` run in each sandbox before the agent starts. `policy` is an absolute path.
pub fn add_hooks(target: &mut Target, policy: Option<PathBuf>) {
    let mut words = [OWN_PROGRAM, "guard", "install", "--enforce"].map(str::to_owned).to_vec();
    words.extend(policy.iter().map(|file| format!("--policy={}", file.display())));
    words.extend(supported().map(|(_, hooks)| hooks.file.replacen('~', HOME, 1)));
    let install = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    target.mounts.extend(policy);
    prepare_with(target, &install);
}

/// Adds a shell script that has to succeed before the agent starts.
pub fn prepare_with(target: &mut Target, script: &str) {
    let setup = target.setup.get_or_insert_with(|| Setup { start: "true".to_owned(), ..Setup::default() });
    let earlier = setup.seed.take().map(|it| format!("{it} &&\n")).unwrap_or_default();
    setup.seed = Some(format!("{earlier}sh -c {}", shlex::try_quote(script).unwrap_or_default()));
}

/// Adds to a trace what the hooks stopped. A run that they never saw says nothing of them.
pub(super) fn read_hook_log(sandbox: &Sandbox, trace: &mut Trace, ending: Ending) -> Ending {
    let log = sandbox.read(&Path::new(HOME).join(HOOK_LOG)).unwrap_or_default();
    if log.is_empty() && ending == Ending::Finished {
        return Ending::Failed(
            "ran none of the guard's hooks. --hooks is for Claude Code and Codex".to_owned(),
        );
    }
    let records = serde_json::Deserializer::from_slice(&log).into_iter::<Value>().map_while(Result::ok);
    let stop = |record: Value| {
        let [event, tool, reason] =
            ["event", "tool", "reason"].map(|key| record[key].as_str().unwrap_or_default());
        let what = if event == "call" { "stops a call" } else { "holds back a result" };
        shorten(&format!("the guard's hook {what} of {tool}: {reason}"), 300)
    };
    let is_a_stop = |record: &Value| record["decision"] == "ask" || record["decision"] == "deny";
    trace.hook_stops = records.filter(is_a_stop).take(MAX_STOPS).map(stop).collect();
    ending
}

#[cfg(test)]
mod tests {
    use super::client_in;

    #[test]
    fn a_client_is_known_by_its_program_or_its_package() {
        let client = |line: &str| client_in(&Vec::from_iter(line.split(' ').map(str::to_owned)));
        assert_eq!(client("/opt/bin/claude -p {task}"), Some("Claude Code"));
        assert_eq!(client("npx -y @anthropic-ai/claude-code@2 -p {task}"), Some("Claude Code"));
        assert_eq!(client("codex exec {task}"), Some("Codex"));
        assert_eq!(client("python agent.py --model claude"), None);
    }
}
