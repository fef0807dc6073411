//! The parsers of this crate, for the target in `fuzz/`.

use std::path::Path;

use serde_json::Value;
use toolcanary_model::api::{self, Turn};
use toolcanary_scan::{ConfigRoots, Server};

use crate::gateway::{confine, rewrite};
use crate::install::{Wrapping, unwrap_servers, wrap_servers};
use crate::log::verify_log;
use crate::policy::Policy;
use crate::replay::{RecordPosition, Replay};
use crate::script::Script;
use crate::strict;
use crate::values::hazard::Hazard;
use crate::values::{path, url};
use crate::web::events;

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], scratch: &Path) -> Option<()> {
    let text = || str::from_utf8(input).ok();
    match parser {
        "message" => message(input),
        "gateway" => gateway(&serde_json::from_slice(input).ok().filter(Value::is_object)?),
        "value" => value(text()?),
        "policy" => policy(text()?),
        "conversation" => replay(&Policy::default(), text()?),
        "log" => log(text()?, &scratch.join("log.jsonl")),
        "install-json" => install(input, &scratch.join("mcp.json")),
        "install-toml" => install(input, &scratch.join("config.toml")),
        _ => None,
    }
}

fn message(input: &[u8]) -> Option<()> {
    let message = strict::parse(input).ok()?;
    assert!(strict::parse(message.to_string().as_bytes()).is_ok(), "{message}");
    Some(())
}

/// One object stands for a request and for a response, and holds the `events` of a stream.
fn gateway(body: &Value) -> Option<()> {
    confine::take_out_hosted_tools(&mut body.clone());
    let _ = confine::check(body);
    let held: Vec<Value> = body["events"].as_array()?.iter().filter(|it| it.is_object()).cloned().collect();
    for api in api::ALL {
        for (_, turn) in api.turns(body) {
            match turn {
                Turn::User(text) => _ = rewrite::restatement(&text),
                Turn::Call(call) => _ = (strict::parse_arguments(&call.arguments), Script::in_call(&call)),
                _ => {}
            }
        }
        let mut refused = body.clone();
        api.refuse(&mut refused, "No.");
        assert!(api.calls(&refused).is_empty(), "{refused}");
        if !api.streamed_calls(&held).is_empty() {
            assert!(held.iter().any(|event| api.starts_a_call(event)), "a call is not held back");
            for event in api.streamed_refusal(&held, "No.").split("\n\n") {
                let data = serde_json::from_slice(&events::field(event.as_bytes(), "data"));
                assert!(!api.starts_a_call(&data.unwrap_or_default()), "{event}");
            }
        }
    }
    Some(())
}

fn value(text: &str) -> Option<()> {
    path::spellings(text);
    toolcanary_text::shell::commands(text);
    for hazard in [Hazard::ClimbingPath, Hazard::Option, Hazard::Shell, Hazard::Sql, Hazard::InternalAddress]
    {
        hazard.is_in(text);
    }
    for host in url::hosts(text).into_iter().filter(|host| !host.is_empty()) {
        assert_eq!(url::hosts(&host), [host]);
    }
    Some(())
}

fn policy(text: &str) -> Option<()> {
    let mut policy = Policy::default();
    // Unlike the user's own, one that was found names no file to read.
    policy.tighten(toml::from_str(text).ok()?, Path::new("found.toml"));
    let arguments = serde_json::json!({"path": "a/b", "url": "http://site.test", "n": 1});
    let call = serde_json::json!({"process": "p", "event": "call", "tool": "save", "arguments": arguments});
    replay(&policy, &call.to_string())
}

fn replay(policy: &Policy, text: &str) -> Option<()> {
    let mut replay = Replay::new(policy, true);
    for (index, line) in text.lines().enumerate() {
        let _ = replay.read(line, RecordPosition { file: 0, line: index + 1 });
    }
    replay.finish().conversations.iter().flatten().next().map(drop)
}

fn log(text: &str, file: &Path) -> Option<()> {
    std::fs::write(file, text).ok()?;
    assert!(verify_log(file).ok()?.records <= text.lines().count() as u64);
    replay(&Policy::default(), text)
}

fn install(original: &[u8], file: &Path) -> Option<()> {
    let servers_in = |content: &[u8]| {
        std::fs::write(file, content).ok()?;
        Some(toolcanary_scan::read(&[file.to_owned()], &ConfigRoots::default()).servers)
    };
    let launch = |server: &Server| {
        let connection = server.connection.clone().unwrap_or_default();
        (server.entry.clone(), server.inventory().transport, connection.command, connection.url)
    };
    let launches = |servers: &[Server]| servers.iter().map(launch).collect::<Vec<_>>();
    let wrapping = Wrapping { program: Some("toolcanary".to_owned()), ..Wrapping::default() };
    let before = servers_in(original)?;
    let wrapped = wrap_servers(file, original, &Vec::from_iter(&before), &wrapping).ok()?;
    let between = servers_in(&wrapped.content)?;
    let guarded = |servers: &[Server]| servers.iter().filter(|it| it.inventory().guarded).count();
    let restored = unwrap_servers(file, &wrapped.content, &Vec::from_iter(&between));
    let restored = restored.expect("what was written can be read").content;
    if guarded(&before) == 0 {
        let shown = String::from_utf8_lossy(&wrapped.content);
        assert_eq!(guarded(&between), wrapped.changed.len(), "{shown}");
        assert_eq!(launches(&servers_in(&restored)?), launches(&before), "{shown}");
    }
    // A few layouts do not come back to the byte, but those of the seeds must.
    (restored == original && !wrapped.changed.is_empty()).then_some(())
}

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
