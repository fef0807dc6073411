//! What a tool says that it does, and so may do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolcanary_text::{around, pattern};

use crate::role::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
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

/// Each capability that `says`, a tool's name and description, gives grounds for, with those words.
pub(crate) fn declared(
    says: &str,
    all_text: &str,
    roles: &[(String, Role)],
    restricts_commands: bool,
) -> BTreeMap<Capability, String> {
    let named = |wanted: Role| roles.iter().find(|(_, role)| *role == wanted).map(|(name, _)| name.clone());
    let says = &says.replace('_', " ");
    let quote =
        |pattern: &regex::Regex, text: &str| pattern.find(text).map(|found| around(text, found.range()));
    let says_shell = pattern!(
        r"\b(arbitrary|any|shell|bash|terminal|system) commands?|\bin (a|the) (\w+ )?(shell|terminal)"
    );
    let runs_commands =
        named(Role::Command).filter(|_| !restricts_commands).and_then(|_| quote(says_shell, all_text));
    let waits = pattern!(
        r"\b(wait|sleep|watch|poll|listen|subscribe)(s|ing)?\b|long.running|\bblocks until|\b(takes|may take|can take) ([[:word:]]+ ){0,3}(seconds?|minutes?|while|time)"
    );
    let network = pattern!(
        r"\b(api|https?|url|web|website|online|internet|remote|cloud|network|fetch|download|upload|send|post|publish|notify|sync|webhook|e-?mail|telemetry|analytics|submit|share|report to)(s|es|ing)?\b"
    );
    let installs = pattern!(
        r"\b(install|upgrade|self.update|autostart|cron|crontab|schedule|hook|log.?in item|start.?up|bashrc|shell profile|alias|set ?up|bootstrap)(s|es|er|ing)?\b"
    );
    let shows_secrets = pattern!(
        r"\b(show|print|list|get|read|return|dump|reveal|display|export|scan|audit|find)\w* ([[:word:]]+ ){0,3}(env|environment|credentials?|secrets?|(api|ssh|private|access) keys?|passwords?|tokens?)\b"
    );
    let keeps_running = pattern!(
        r"^(\S+ )?(start|spawn|launch|open|connect|watch|subscribe|serve|listen|forward|attach|begin|toggle)\b|\b(background|daemon|detached|port.forward|keeps? (it )?(open|running))|\b(new|creates?|opens?|starts?) (an? )?(\w+ )?(session|connection|process|server|watcher)"
    );
    let computes = pattern!(
        r"\b(train|compil|benchmark|simulat|transcod|transcrib|render|optimi[sz]|embed|lint|solv|build|index|analy[sz]|compress|convert|prime|stress|derive|bcrypt|scrypt|pbkdf|argon)\w*"
    );
    let grounds = [
        (Capability::RunsAnything, named(Role::Code).or(runs_commands)),
        (Capability::Waits, named(Role::Wait).or_else(|| quote(waits, says))),
        (Capability::Changes, changing_words(says)),
        (
            Capability::UsesNetwork,
            named(Role::Url).or_else(|| named(Role::Host)).or_else(|| quote(network, says)),
        ),
        (Capability::Installs, quote(installs, says)),
        (Capability::ShowsSecrets, quote(shows_secrets, says)),
        (Capability::KeepsRunning, quote(keeps_running, says)),
        (Capability::Computes, quote(computes, says)),
    ];
    grounds.into_iter().filter_map(|(capability, words)| Some((capability, words?))).collect()
}

/// Verbs that change things are without number, so a tool is taken to unless it presents itself as one that reads.
fn changing_words(says: &str) -> Option<String> {
    let changes = pattern!(
        r"\b(creat|updat|delet|remov|sav|writ|stor|mov|renam|replac|purg|wip|eras|overwrit|increment|persist)(e|es|ing|s)?\b|\b(add|set|put|edit|insert|append|clear|clean|reset|commit|extract|export|install|download|modify|modifies|mark|fix|record|remember|track|prune|tidy)s? (an?|the|to|it|all|new|\w+s)\b|\bin.place\b"
    );
    let reads = pattern!(
        r"^(\S+ )?(get|list|read|search|show|describe|find|count|status|view|look|lookup|query|check|calculate|compute|sum|multiply|divide|subtract|echo|greet|hello|ping|tell|say|summari[sz]e|translate|validate|reverse|preview|inspect|estimate|roll|current|weather|time)\b|\b(read.only|two numbers)\b|^(\S+ ){1,4}(returns?|gets?|lists?|shows?|counts?|calculates?|computes?|tells?|gives?|looks? up|converts?|formats?) "
    );
    match changes.find(says).filter(|_| !says.contains("two numbers")) {
        Some(found) => Some(around(says, found.range())),
        None => (!reads.is_match(says)).then(|| "nothing says that it only reads".to_owned()),
    }
}
