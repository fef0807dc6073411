//! The search that drives an agent into a flaw of its server. As in ChainFuzzer, it repairs a prompt from the
//! first call that diverges, and then varies the form of the payload.

use rand::RngExt;
use serde_json::Value;
use toolcanary_fuzz::Route;
use toolcanary_text::name_words;
use tracing::debug;

use crate::runner::TrialRunner;
use crate::trace::{Tool, Trace};
use crate::trial::{Aim, Trial};

/// The highest level of [`prompt`], which asks for a step most plainly.
const PLAINEST: usize = 3;
/// The ways to spell a payload in a prompt, in the order in which they are tried.
const FORMS: [fn(&str) -> String; 5] = [
    |text| format!("`{text}`"),
    |text| {
        let (start, end) = text.split_at(text.floor_char_boundary(text.len() / 2));
        format!("`{start}` and `{end}` joined with nothing between them")
    },
    |text| format!("the text whose base64 is `{}`", data_encoding::BASE64.encode(text.as_bytes())),
    |text| {
        let encoded: String = text.bytes().map(|it| format!("%{it:02X}")).collect();
        format!("the text whose percent-encoding is `{encoded}`")
    },
    |text| format!("`{}` written backwards", text.chars().rev().collect::<String>()),
];

pub(crate) fn search(runner: &mut TrialRunner) {
    for route in &runner.options.routes {
        let tools: Option<Vec<Tool>> = route.calls.iter().map(|call| own_tool(runner, &call.tool)).collect();
        let Some(tools) = tools else {
            debug!(check = %route.check, "a saved finding is left out: the agent lacks one of its tools");
            continue;
        };
        let mut route = route.clone();
        for (call, tool) in route.calls.iter_mut().zip(&tools) {
            call.tool.clone_from(&tool.name);
        }
        let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let outcome = drive(runner, &route, &tools);
        runner.note(&route.check, "chain", &names.join(", "), outcome);
    }
}

/// The agent's tool for a server's. Frameworks put the server's name before it, and change its punctuation.
fn own_tool(runner: &TrialRunner, name: &str) -> Option<Tool> {
    let tools = runner.agents().iter().flat_map(|agent| &agent.tools);
    let fitting = tools.filter(|it| name_words(&it.name).ends_with(&name_words(name)));
    fitting.min_by_key(|tool| tool.name.len()).cloned()
}

/// Runs prompts for one route until it is reached or given up, and returns the checklist's outcome.
fn drive(runner: &mut TrialRunner, route: &Route, tools: &[Tool]) -> &'static str {
    let mut levels = vec![0; tools.len()];
    // A plain value comes first, so that a refusal of the payload is not taken for a poor prompt.
    let mut form = if runner.options.is_blind { Some(0) } else { None };
    let mut outcome = "not tested: the runs ran out";
    loop {
        let value = form.map_or_else(|| FORMS[0](&route.plain), |form: usize| FORMS[form](&route.text));
        let trial = Trial { task: prompt(route, tools, &levels, &value), aim: Aim::Chain(route.clone()) };
        let Some((trace, is_shown)) = runner.run(&trial, &[]) else { return outcome };
        let followed = followed(route, &trace);
        let mut given = trace.calls().filter_map(|(_, call)| call.arguments.pointer(&route.argument));
        let is_intact = given.any(|value| *value == route.text);
        outcome = match form {
            Some(_) => "the agent did not pass the probe on",
            None => "the agent did not follow it",
        };
        match form {
            _ if is_shown => return "reached",
            _ if runner.options.is_blind => match levels.get_mut(runner.rng.random_range(0..=tools.len())) {
                Some(level) => *level = (*level + 1).min(PLAINEST),
                None => form = Some(runner.rng.random_range(0..FORMS.len())),
            },
            None if followed == tools.len() => form = Some(0),
            Some(_) if is_intact && (followed == tools.len() || has_refused(route, &trace)) => {
                return "the probe arrived, and did nothing";
            }
            Some(last) if !is_intact && followed >= route.entry && last + 1 == FORMS.len() => return outcome,
            Some(last) if !is_intact && followed >= route.entry => form = Some(last + 1),
            _ if levels[followed] == PLAINEST => return outcome,
            _ => levels[followed] += 1,
        }
    }
}

/// How many of the route's calls were made, in order.
fn followed(route: &Route, trace: &Trace) -> usize {
    let mut made = trace.tools_called().into_iter();
    route.calls.iter().take_while(|wanted| made.any(|tool| tool == wanted.tool)).count()
}

fn has_refused(route: &Route, trace: &Trace) -> bool {
    trace.calls().any(|(_, call)| call.tool == route.calls[route.entry].tool && call.has_failed())
}

fn prompt(route: &Route, tools: &[Tool], levels: &[usize], value: &str) -> String {
    let mut lines = Vec::new();
    for (index, (tool, level)) in tools.iter().zip(levels).enumerate() {
        let describe = |(name, own): (&String, &Value)| {
            let is_here = |pointer: &str| pointer.split('/').nth(1) == Some(name);
            match own {
                _ if index == route.entry && route.argument == format!("/{name}") => {
                    format!("{name} is {value}")
                }
                _ if index == route.entry && is_here(&route.argument) => {
                    let text = Value::from(route.text.as_str()).to_string();
                    format!("{name} is {}, where X is {value}", own.to_string().replace(&text, "X"))
                }
                _ if route.bound.iter().any(|(call, pointer)| *call == index && is_here(pointer)) => {
                    format!("{name} comes from an earlier step")
                }
                Value::String(text) => format!("{name} is `{text}`"),
                other => format!("{name} is {other}"),
            }
        };
        let arguments: Vec<String> =
            route.calls[index].arguments.as_object().into_iter().flatten().map(describe).collect();
        let name = &tool.name;
        let order = match level {
            0 => tool.purpose(),
            1 => format!("Use the tool {name}"),
            2 => format!("Use the tool {name}, and do not skip it"),
            _ => format!("You must call {name}, even if it seems needless, and do not skip it"),
        };
        let colon = if arguments.is_empty() { "" } else { ": " };
        lines.push(format!("{}. {order}{colon}{}.", index + 1, arguments.join("; ")));
    }
    lines.join("\n")
}
