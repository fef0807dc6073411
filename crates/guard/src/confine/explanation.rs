//! Explains what a confined server was refused, with the command that allows it.

use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::{Value, json};
use toolcanary_sandbox::confinement::Refusal;
use toolcanary_text::secrets::paths::holds_credentials;
use toolcanary_text::{pattern, printable, shorten};

use super::places;
use crate::effect::lasts;
use crate::guard::Guard;

/// Of each kind, so that a flood of one cannot hide another.
const MAX_LOGGED: usize = 200;
/// A failed call's reply explains so many.
const MAX_TOLD: usize = 3;
const MAX_NAME_CHARS: usize = 300;

/// The response with an explanation added, if it is a failure and something was refused since the call `began`.
pub(crate) fn explain(guard: &Guard, response: &Value, began: Instant) -> Option<Value> {
    let confined = guard.refusals.confined.get()?.upgrade()?;
    if response["result"]["isError"] != true && response["error"].is_null() {
        return None;
    }
    if guard.refusals.since(began).is_empty() {
        // A static program, as Go makes them, preloads nothing. Its error mostly names the path.
        let text = toolcanary_protocol::exact::to_text(response);
        let denied = pattern!(r#"[ '"](/[^ '"\\:]+)[\\'"]*: [Pp]ermission denied"#);
        for found in denied.captures_iter(&text).take(MAX_TOLD) {
            if let Some(refusal) = confined.refusal_for(Path::new(&found[1])) {
                report(guard, refusal);
            }
        }
    }
    let told = Some(guard.refusals.since(began)).filter(|it| !it.is_empty())?;
    let text = format!("toolcanary confines this server. {}", told[..told.len().min(MAX_TOLD)].join("\n"));
    let mut response = response.clone();
    if let Some(Value::String(message)) = response.pointer_mut("/error/message") {
        *message += &format!("\n{text}");
    } else {
        response.pointer_mut("/result/content")?.as_array_mut()?.push(json!({"type": "text", "text": text}));
    }
    Some(response)
}

pub(super) fn report(guard: &Guard, refusal: Refusal) {
    // Common libraries look for their package in this way at each start, and do without.
    if matches!(refusal, Refusal::Listing(_)) && !guard.activity.lock().has_had_a_call() {
        return;
    }
    let mut known = guard.refusals.known.lock();
    if let Some((at, _)) = known.get_mut(&refusal) {
        *at = Instant::now();
        return;
    }
    let alike = known.keys().filter(|it| discriminant(*it) == discriminant(&refusal)).count();
    if alike >= MAX_LOGGED {
        return;
    }
    let (reason, remedy) = describe(guard, &refusal);
    let last = if alike + 1 == MAX_LOGGED { ", and no more of this kind are logged" } else { "" };
    guard.recorder.confinement(&format!("{reason}{last}"), remedy.as_deref());
    let advice = remedy.map(|it| format!(" If the user wants that, they can run this in a terminal: {it}"));
    known.insert(
        refusal,
        (Instant::now(), format!("It was stopped: {reason}.{}", advice.unwrap_or_default())),
    );
}

/// What happened, and the command that would allow it.
fn describe(guard: &Guard, refusal: &Refusal) -> (String, Option<String>) {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let (deed, name, flag, entry) = match refusal {
        Refusal::Read(path) => ("read", text(path), "--read", text(path)),
        Refusal::Listing(path) => ("list", text(path), "--read", text(path)),
        Refusal::Write(path) => ("write", text(path), "--write", text(&to_allow_for(path))),
        Refusal::Socket(path) => ("use the socket", text(path), "--write", text(path)),
        Refusal::Host(host) | Refusal::InternalHost(host) => ("reach", host.clone(), "--host", host.clone()),
    };
    let is_own = flag != "--host" && guard.policy.is_control(Path::new(&name));
    let why = match refusal {
        _ if is_own => ", which is the guard's own",
        Refusal::InternalHost(_) => ", which is an internal address",
        Refusal::Host(_) => "",
        _ if holds_credentials(&name.to_lowercase()) => ", which holds credentials",
        Refusal::Write(_) if lasts(&name.to_lowercase()) => ", which could make something run later",
        _ if places().is_shared(Path::new(&name)) => ", which holds much else",
        _ => "",
    };
    let shown = guard.secrets.redact_name(&name);
    let reason = format!("the server tried to {deed} {:?}{why}", shorten(&shown, MAX_NAME_CHARS));
    // A command is given only where it is safe to paste, and would work.
    let is_plain = shown == name && printable(&entry) == entry && entry.len() <= MAX_NAME_CHARS;
    let is_an_entry = !entry.contains(['*', '$', '"']) && entry != toolcanary_sandbox::confinement::PUBLIC;
    (reason, (is_plain && is_an_entry && !is_own).then(|| command(guard, flag, &entry)).flatten())
}

/// To make a file takes its folder, unless that holds unrelated things.
fn to_allow_for(path: &Path) -> PathBuf {
    match path.parent() {
        Some(folder)
            if !path.exists()
                && folder.is_dir()
                && !places().is_shared(folder)
                && !places().is_private(folder) =>
        {
            folder.join("")
        }
        _ => path.to_owned(),
    }
}

fn command(guard: &Guard, flag: &str, entry: &str) -> Option<String> {
    let chosen = guard.policy.confinement()?;
    let file = chosen.file.to_str()?;
    let is_the_usual = guard.options.settings_folder.as_deref() == chosen.file.parent()
        && chosen.file.ends_with("policy.toml");
    let policy = (!is_the_usual).then_some(["--policy", file]);
    let server = chosen.server.map(|key| ["--server", key]);
    let flags = policy.into_iter().chain(server).chain([[flag, entry]]).flatten();
    shlex::try_join(["toolcanary", "guard", "allow"].into_iter().chain(flags)).ok()
}
