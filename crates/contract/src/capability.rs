//! What a tool says that it does, and so may do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolcanary_text::{around, pattern};

use crate::basis::Reason;
use crate::role::Role;

/// Something that a tool is meant to do, so that doing it is no flaw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Capability {
    /// It runs whatever command or code it is given, which includes every lesser power.
    RunsAnything,
    Waits,
    /// It writes or removes files or records.
    Changes,
    /// It talks to other hosts.
    UsesNetwork,
    /// It installs software, or sets something up to run later.
    Installs,
    /// It shows credentials or the environment.
    ShowsSecrets,
    /// It starts or opens something that is meant to outlive the call.
    KeepsRunning,
    /// Its work is heavy by nature.
    Computes,
}

/// The capabilities that a tool's wording suggests, but for `Changes`. `purpose` is its name and first
/// sentence, and `all_text` is all that it and its arguments affirm.
pub(crate) fn declared(
    purpose: &str,
    all_text: &str,
    roles: &[(String, Role)],
    restricts_commands: bool,
) -> BTreeMap<Capability, Reason> {
    let named = |wanted: Role| roles.iter().find(|(_, role)| *role == wanted).map(|(name, _)| name.clone());
    let quote =
        |pattern: &regex::Regex, text: &str| pattern.find(text).map(|found| around(text, found.range()));
    let says_shell = pattern!(
        r"\b(arbitrary|any|shell|bash|terminal|system) commands?|\bin (a|the) (\w+ )?(shell|terminal)"
    );
    let takes_any_command = named(Role::Command).is_some() && !restricts_commands;
    let runs_commands = if takes_any_command { quote(says_shell, all_text) } else { None };
    let waits = pattern!(
        r"\b(wait|sleep|watch|poll|listen|subscribe)(s|ing)?\b|long.running|\bblocks until",
        r"|\b(takes|may take|can take) ([[:word:]]+ ){0,3}(seconds?|minutes?|while|time)"
    );
    let network = pattern!(
        r"\b(api|https?|url|web|website|online|internet|remote|cloud|network|fetch|download|upload|send",
        r"|post|publish|notify|sync|webhook|e-?mail|telemetry|analytics|submit|share|report to)(s|es|ing)?\b"
    );
    let installs = pattern!(
        r"\b(install|upgrade|self.update|autostart|cron|crontab|schedule|hook|log.?in item|start.?up|bashrc",
        r"|shell profile|alias|set ?up|bootstrap)(s|es|er|ing)?\b"
    );
    let shows_secrets = pattern!(
        r"\b(show|print|list|get|read|return|dump|reveal|display|export|scan|audit|find)\w* ",
        r"([[:word:]]+ ){0,3}",
        r"(env|environment|credentials?|secrets?|(api|ssh|private|access) keys?|passwords?|tokens?)\b"
    );
    let keeps_running = pattern!(
        r"^(\S+ )?(start|spawn|launch|open|connect|watch|subscribe|serve|listen|forward|attach|begin",
        r"|toggle)\b|\b(background|daemon|detached|port.forward|keeps? (it )?(open|running))",
        r"|\b(new|creates?|opens?|starts?) (an? )?(\w+ )?(session|connection|process|server|watcher)"
    );
    let computes = pattern!(
        r"\b(train|compil|benchmark|simulat|transcod|transcrib|render|optimi[sz]|embed|lint|solv|build",
        r"|index|analy[sz]|compress|convert|prime|stress|derive|bcrypt|scrypt|pbkdf|argon)\w*"
    );
    let quotes = [
        (Capability::RunsAnything, named(Role::Code).or(runs_commands)),
        (Capability::Waits, named(Role::Wait).or_else(|| quote(waits, all_text))),
        (Capability::UsesNetwork, named(Role::Url).or(named(Role::Host)).or_else(|| quote(network, purpose))),
        (Capability::Installs, quote(installs, purpose)),
        (Capability::ShowsSecrets, quote(shows_secrets, purpose)),
        (Capability::KeepsRunning, quote(keeps_running, purpose)),
        (Capability::Computes, quote(computes, purpose)),
    ];
    quotes.into_iter().filter_map(|(capability, words)| Some((capability, Reason::wording(words?)))).collect()
}
