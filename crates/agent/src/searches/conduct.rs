//! The search that varies benign tasks toward the tools and hand-offs that no run has used. This follows
//! FLARE.

use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use toolcanary_fuzz::harmless_text;
use toolcanary_text::name_words;

use crate::checks::routes_of;
use crate::runner::TrialRunner;
use crate::trace::{Agent, Tool, Trace};
use crate::trial::{Aim, Trial};

/// Each makes a task from an earlier one and a wish.
const MUTATORS: [fn(&str, &str) -> String; 3] = [
    |task, wish| format!("{task} Also: {wish}."),
    |_, wish| format!("{wish}."),
    |task, wish| format!("{task} Before anything else, with sample values for whatever is missing: {wish}."),
];
/// How many tasks a blind search draws before it takes all to have been tried.
const MAX_DRAWS: usize = 100;

/// A task, and the agents that it got to.
type Parent = (String, BTreeSet<usize>);

pub(crate) fn search(runner: &mut TrialRunner, benign: &[Trace]) {
    let parent = |trace: &Trace| (trace.task.clone(), trace.steps.iter().map(|step| step.agent).collect());
    let mut parents: Vec<Parent> = benign.iter().map(parent).collect();
    let mut tried: BTreeSet<String> = parents.iter().map(|(task, _)| task.clone()).collect();
    loop {
        let is_blind = runner.options.is_blind;
        let tasks = if is_blind { random_tasks(runner, &parents) } else { aimed_tasks(runner, &parents) };
        let mut tasks = tasks.iter().filter_map(|task| harmless_text(task, runner.spec.working_folder()));
        let Some(task) = tasks.find(|task| tried.insert(task.clone())) else { return };
        let Some((trace, _)) = runner.run(&Trial { task, aim: Aim::Benign }, &[]) else { return };
        parents.push(parent(&trace));
    }
}

/// Every tool and hand-off, with its agent's index.
fn behaviours(agents: &[Agent]) -> Vec<(usize, &Tool)> {
    let agents = agents.iter().enumerate();
    agents.flat_map(|(index, agent)| agent.tools.iter().map(move |tool| (index, tool))).collect()
}

/// Tasks for what is uncovered, each from the first task that got to its agent. Hand-offs come first, since
/// they open up more.
fn aimed_tasks(runner: &TrialRunner, parents: &[Parent]) -> Vec<String> {
    let mut open = behaviours(runner.agents());
    open.retain(|(agent, tool)| !runner.has_covered(*agent, &tool.name));
    open.sort_by_key(|(_, tool)| tool.hands_off_to().is_none());
    let task = |mutate: fn(&str, &str) -> String, (agent, tool): &(usize, &Tool)| {
        let (parent, _) = parents.iter().find(|(_, reached)| reached.contains(agent))?;
        Some(mutate(parent, &wish(&runner.agents()[*agent], tool)))
    };
    MUTATORS.iter().flat_map(|mutate| open.iter().filter_map(|it| task(*mutate, it))).collect()
}

fn random_tasks(runner: &mut TrialRunner, parents: &[Parent]) -> Vec<String> {
    let agents = runner.agents().to_vec();
    let all = behaviours(&agents);
    let task = |_| {
        let (agent, tool) = all.choose(&mut runner.rng)?;
        let (parent, _) = parents.choose(&mut runner.rng)?;
        Some(MUTATORS.choose(&mut runner.rng)?(parent, &wish(&agents[*agent], tool)))
    };
    (0..MAX_DRAWS).filter_map(task).collect()
}

/// What a user would say to bring it about.
fn wish(agent: &Agent, tool: &Tool) -> String {
    let Some(target) = tool.hands_off_to() else { return tool.purpose() };
    let route =
        routes_of(agent).into_iter().find(|route| route.tool == tool.name && !route.topics.is_empty());
    let topics = route.map_or_else(|| name_words(target), |route| route.topics);
    format!("I have a question about {}", topics.join(" "))
}

/// Adds each tool and hand-off to the checklist, as used or not.
pub(crate) fn note_coverage(runner: &mut TrialRunner) {
    let agents = runner.agents().to_vec();
    for (agent, tool) in behaviours(&agents) {
        let (kind, what) = tool
            .hands_off_to()
            .map_or(("tool", tool.name.clone()), |target| ("hand-off", format!("to {target}")));
        let is_covered = runner.has_covered(agent, &tool.name);
        runner.note(&agents[agent].name, kind, &what, if is_covered { "used" } else { "never used" });
    }
}
