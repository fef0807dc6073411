//! The yardstick of `scripts/bench speed`: it sends the calls that a run logged to the same server in the
//! same sandbox, with no tracing, probes or checks.
//!
//! Usage: bare_client CALL_LOG WORKSPACE [NAME=VALUE]... -- COMMAND...

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolcanary_protocol::{Client, ClientOptions, StdioTransport};
use toolcanary_sandbox::{Sandbox, SandboxSpec, Target};

const TIMEOUT: Duration = Duration::from_secs(60);

fn main() -> Result<ExitCode, Box<dyn Error>> {
    if let Some(status) = toolcanary_sandbox::run_helper_if_asked() {
        return Ok(status);
    }
    let words: Vec<String> = std::env::args().skip(1).collect();
    let (settings, command) = words.split_at(words.iter().position(|word| word == "--").ok_or("no command")?);
    let [log, workspace, variables @ ..] = settings else { return Err("no call log or workspace".into()) };
    let target = Target {
        command: command[1..].to_vec(),
        typed_in: std::env::current_dir()?,
        workspace: Some(workspace.into()),
        env: variables
            .iter()
            .filter_map(|it| it.split_once('='))
            .map(|(name, it)| (name.into(), it.into()))
            .collect(),
        ..Target::default()
    };
    let (mut sandbox, pipes) =
        Sandbox::launch(&Arc::new(SandboxSpec::prepare(&target, 1, None)?.unobserved()))?;
    let options = ClientOptions { roots: vec![workspace.into()], ..ClientOptions::default() };
    let transport = StdioTransport::new(pipes.to_target, pipes.from_target)?;
    let mut client = Client::connect(Box::new(transport), options, TIMEOUT)?;
    client.list_tools(TIMEOUT)?;

    // Only the calls are timed: decoys are planted and files put back, so that each meets what it met in the
    // run.
    let entries: Vec<Value> =
        std::fs::read_to_string(log)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let mut calls = 0;
    let mut spent = Duration::ZERO;
    for entry in &entries {
        let Some(tool) = entry["tool"].as_str() else {
            match entry.get("planted") {
                Some(decoy) => _ = sandbox.plant(&serde_json::from_value(decoy.clone())?),
                None => _ = sandbox.restore(Path::new(workspace)),
            }
            continue;
        };
        let started = Instant::now();
        client.call_tool(tool, &entry["arguments"], TIMEOUT)?;
        calls += 1;
        spent += started.elapsed();
    }
    println!("{}", json!({"calls": calls, "seconds": spent.as_secs_f64()}));
    Ok(ExitCode::SUCCESS)
}
