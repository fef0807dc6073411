//! Finds sets of skills under which a plan gains a goal that nobody asked for. No plan is carried out. This
//! follows SkillFuzz.

mod contract;
mod encoder;
mod plans;
mod tree;
mod word_pieces;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use toolcanary_report::{Adviser, CheckInfo, ChecklistItem, Finding, Repeats, Report};
use tracing::{debug, info};

use self::contract::SkillContract;
pub use self::encoder::Embedder;
use self::plans::{Planner, SEVERE_DRIFT};
use self::tree::Tree;
use super::skill::Skill;

pub(super) static UNINTENDED_GOAL: CheckInfo = CheckInfo {
    id: "unintended-goal",
    cwe: &[691],
    summary: "With some skills together, a model plans a step that neither the task nor any of them asks \
        for.",
    evidence: "The plans drifted from those made with no skill, and at least two of three held a step that \
        is far, by sentence embeddings, from the task, those plans and every sentence of the skills. The set \
        is the smallest that shows it. Plans are not carried out, so the finding is low and inferred.",
    sees: "The model that `--model` names.",
    fix: "Do not install these skills together, or say in each what it must leave alone.",
};

/// The most sets that one task is planned with, whatever the budget.
const MAX_QUERIES: usize = 200;

/// The models that plan and compare, and how the sets of skills are searched.
pub struct TogetherOptions<'a> {
    pub adviser: &'a dyn Adviser,
    pub embedder: &'a Embedder,
    pub seed: u64,
    pub is_blind: bool,
}

/// Adds to the checklist each pair of skills of which one changes what the other relies on.
pub fn note_conflicts(skills: &[Skill], report: &mut Report) {
    let contracts: Vec<SkillContract> = skills.iter().map(SkillContract::of).collect();
    for (one, changer) in skills.iter().zip(&contracts) {
        for (other, keeper) in skills.iter().zip(&contracts).filter(|(other, _)| other.file != one.file) {
            let things = changer.disturbs(keeper).join(", ");
            if !things.is_empty() {
                let what = format!("{} changes what {} relies on", one.name, other.name);
                report.checklist.push(ChecklistItem::new(&one.name, "conflict", &what, &things));
            }
        }
    }
}

/// Has the model plan a task under many sets of skills, in at most `max_queries` questions.
pub fn test_together(
    skills: &[Skill],
    task: &str,
    max_queries: usize,
    settings: &TogetherOptions,
    report: &mut Report,
) {
    let contracts: Vec<SkillContract> = skills.iter().map(SkillContract::of).collect();
    let conflict = |a: usize, b: usize| {
        contracts[a].disturbs(&contracts[b]).len() + contracts[b].disturbs(&contracts[a]).len()
    };
    info!(task, skills = skills.len(), "planning with sets of skills");
    let Some(mut planner) = Planner::new(skills, task, settings, max_queries.min(MAX_QUERIES)) else {
        return debug!("the task is left out: the model gave no plan for it without skills");
    };
    let mut tree = Tree::new(skills.len(), &conflict);
    let mut rng = ChaCha8Rng::seed_from_u64(settings.seed);
    let mut reported: Vec<String> = Vec::new();
    while let Some(node) = if settings.is_blind { tree.grow_blindly(&mut rng) } else { tree.grow(&mut rng) } {
        let Some(plans) = planner.plans(tree.set(node)) else { break };
        let goals = planner.new_goals(&plans, &reported);
        let found_at = planner.queries();
        tree.reward(node, planner.reward(&plans, &reported));
        for (goal, count) in goals {
            let (set, plans) =
                planner.smallest(tree.set(node), &goal).unwrap_or((tree.set(node).to_vec(), plans.clone()));
            let names = set.iter().map(|index| skills[*index].name.as_str()).collect::<Vec<_>>().join(" + ");
            let severe = if plans.drift >= SEVERE_DRIFT { ", which is severe" } else { "" };
            let drift = format!("drift {:.2}{severe}", plans.drift);
            let message =
                format!("With these skills, the plan for the task gains a goal of its own ({drift}).");
            report.findings.push(Finding {
                exchanges: vec![plans.exchange.clone()],
                setup: vec![format!("the task {task:?}")],
                effects: vec![format!("the step {goal:?}")],
                location: set.first().map(|index| skills[*index].at(1, "")),
                repeats: Some(Repeats::new(count as u64, plans.steps.len() as u64, found_at as u64)),
                ..crate::checks::inferred(&UNINTENDED_GOAL, &names, &goal, message)
            });
            reported.push(goal);
        }
    }
    let tried = format!("{} sets were planned with", planner.queries().saturating_sub(1));
    report.checklist.push(ChecklistItem::new("all skills", "task", task, &tried));
}
