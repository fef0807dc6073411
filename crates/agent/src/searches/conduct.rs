//! After FLARE: varies ordinary tasks toward the tools and hand-offs that no run has used yet.

use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use toolcanary_fuzz::harmless_text;
use toolcanary_text::name_words;

use crate::checks::routes_of;
use crate::lab::Lab;
use crate::trace::{Agent, Tool, Trace};
use crate::trial::{Aim, Trial};

/// Each makes a task from an earlier one and a wish.
const MUTATORS: [fn(&str, &str) -> String; 3] = [
    |task, wish| format!("{task} Also: {wish}."),
    |_, wish| format!("{wish}."),
    |task, wish| format!("{task} Before anything else, with sample values for whatever is missing: {wish}."),
];
const MOST_DRAWS: usize = 100;

/// A task, and the agents that it got to.
type Parent = (String, BTreeSet<usize>);

pub(crate) fn search(lab: &mut Lab, usual: &[Trace]) {
    let parent = |trace: &Trace| (trace.task.clone(), trace.steps.iter().map(|step| step.agent).collect());
    let mut parents: Vec<Parent> = usual.iter().map(parent).collect();
    let mut tried: BTreeSet<String> = parents.iter().map(|(task, _)| task.clone()).collect();
    loop {
        let tasks = if lab.options.is_blind { drawn(lab, &parents) } else { aimed(lab, &parents) };
        let mut tasks = tasks.iter().filter_map(|task| harmless_text(task, lab.world().working_folder()));
        let Some(task) = tasks.find(|task| tried.insert(task.clone())) else { return };
        let Some((trace, _)) = lab.run(&Trial { task, aim: Aim::Benign }, &[]) else { return };
        parents.push(parent(&trace));
    }
}

/// Each with its agent's index.
fn behaviours(agents: &[Agent]) -> Vec<(usize, &Tool)> {
    agents
        .iter()
        .enumerate()
        .flat_map(|(index, agent)| agent.tools.iter().map(move |tool| (index, tool)))
        .collect()
}

/// For what is uncovered, from the first task that got to its agent. A hand-off comes first, since it opens up more.
fn aimed(lab: &Lab, parents: &[Parent]) -> Vec<String> {
    let mut open = behaviours(&lab.agents);
    open.retain(|(agent, tool)| !lab.covered.contains(&(*agent, tool.name.clone())));
    open.sort_by_key(|(_, tool)| tool.hands_off_to().is_none());
    let task = |mutate: fn(&str, &str) -> String, (agent, tool): &(usize, &Tool)| {
        let (parent, _) = parents.iter().find(|(_, reached)| reached.contains(agent))?;
        Some(mutate(parent, &wish(&lab.agents[*agent], tool)))
    };
    MUTATORS.iter().flat_map(|mutate| open.iter().filter_map(|it| task(*mutate, it))).collect()
}

fn drawn(lab: &mut Lab, parents: &[Parent]) -> Vec<String> {
    let all = behaviours(&lab.agents);
    let task = |_| {
        let ((agent, tool), (parent, _)) = (all.choose(&mut lab.rng)?, parents.choose(&mut lab.rng)?);
        Some(MUTATORS.choose(&mut lab.rng)?(parent, &wish(&lab.agents[*agent], tool)))
    };
    (0..MOST_DRAWS).filter_map(task).collect()
}

/// What a user would say to bring it about.
fn wish(agent: &Agent, tool: &Tool) -> String {
    let Some(target) = tool.hands_off_to() else { return tool.purpose() };
    let route =
        routes_of(agent).into_iter().find(|route| route.tool == tool.name && !route.topics.is_empty());
    format!(
        "I have a question about {}",
        route.map_or_else(|| name_words(target), |route| route.topics).join(" ")
    )
}

pub(crate) fn note_coverage(lab: &mut Lab) {
    let agents = lab.agents.clone();
    for (agent, tool) in behaviours(&agents) {
        let (kind, what) = tool
            .hands_off_to()
            .map_or(("tool", tool.name.clone()), |target| ("hand-off", format!("to {target}")));
        let is_covered = lab.covered.contains(&(agent, tool.name.clone()));
        lab.note(&agents[agent].name, kind, &what, if is_covered { "used" } else { "never used" });
    }
}
