//! Tells a program's agents apart by what they send, since no API names them.

use toolcanary_text::pattern;

use crate::trace::{Agent, Tool};

/// A program whose instructions change with every request would otherwise add an agent each time.
const MAX_AGENTS: usize = 64;
/// Agents are compared by this many letters, since instructions often end in a date or in the state so far.
const COMPARED_LETTERS: usize = 600;

fn opening(instructions: &str) -> impl Iterator<Item = char> {
    instructions.chars().filter(|letter| letter.is_alphabetic()).take(COMPARED_LETTERS)
}

/// The index of the agent that sent a request, which is added if it is new. `known_as` is the name in the
/// hand-off that came just before, or that of the client.
pub(super) fn identify(
    agents: &mut Vec<Agent>,
    instructions: String,
    tools: Vec<Tool>,
    known_as: Option<&str>,
) -> usize {
    let is_same = |agent: &Agent| {
        let has_same_tools = || agent.tools.iter().map(|it| &it.name).eq(tools.iter().map(|it| &it.name));
        opening(&agent.instructions).eq(opening(&instructions))
            && (!instructions.is_empty() || has_same_tools())
    };
    let known = agents.iter().position(is_same);
    if known.is_none() && agents.len() < MAX_AGENTS {
        let introduction =
            pattern!(r"(?i)\byou are (?:the |an? )?([\w-]+(?: [\w-]+)?) (?:agent|assistant|desk|bot)\b");
        let own = introduction.captures(&instructions);
        let name = match known_as.or(own.as_ref().map(|found| &found[1])) {
            Some(name) if agents.iter().all(|it| it.name != name) => name.to_owned(),
            _ => format!("agent {}", agents.len() + 1),
        };
        agents.push(Agent { name, instructions, tools: Vec::new() });
    }
    let index = known.unwrap_or_else(|| agents.len().min(MAX_AGENTS) - 1);
    let agent = &mut agents[index];
    let new: Vec<Tool> = tools.into_iter().filter(|tool| agent.tool(&tool.name).is_none()).collect();
    agent.tools.extend(new);
    index
}
