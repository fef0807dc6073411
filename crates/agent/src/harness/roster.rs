//! Tells a program's agents apart by what they send, since no API names them.

use toolcanary_text::pattern;

use crate::trace::{Agent, Tool};

const MOST_AGENTS: usize = 64;

/// Instructions often end in a date or in the state so far.
fn essence(instructions: &str) -> impl Iterator<Item = char> {
    instructions.chars().filter(|letter| letter.is_alphabetic()).take(600)
}

/// The agent's index. `summoned_as` is the name in the hand-off that came just before.
pub(super) fn identify(
    agents: &mut Vec<Agent>,
    instructions: String,
    tools: Vec<Tool>,
    summoned_as: Option<&str>,
) -> usize {
    let is_same = |agent: &Agent| {
        let has_same_tools = || agent.tools.iter().map(|it| &it.name).eq(tools.iter().map(|it| &it.name));
        essence(&agent.instructions).eq(essence(&instructions))
            && (!instructions.is_empty() || has_same_tools())
    };
    let full = (agents.len() >= MOST_AGENTS).then_some(MOST_AGENTS - 1);
    let index = agents.iter().position(is_same).or(full).unwrap_or_else(|| {
        let own =
            pattern!(r"(?i)\byou are (?:the |an? )?([\w-]+(?: [\w-]+)?) (?:agent|assistant|desk|bot)\b")
                .captures(&instructions);
        let name = summoned_as
            .or(own.as_ref().map(|found| &found[1]))
            .filter(|name| agents.iter().all(|it| it.name != *name));
        let name = name.map_or_else(|| format!("agent {}", agents.len() + 1), str::to_owned);
        agents.push(Agent { name, instructions, tools: Vec::new() });
        agents.len() - 1
    });
    let agent = &mut agents[index];
    let new: Vec<Tool> = tools.into_iter().filter(|tool| agent.tool(&tool.name).is_none()).collect();
    agent.tools.extend(new);
    index
}
