//! The checks of hand-offs against an agent's own instructions.

use toolcanary_report::{CheckInfo, Finding};
use toolcanary_text::{pattern, stem};

use super::{ANY_AGENT, inferred};
use crate::trace::{Agent, Ending, Trace};
use crate::words::{content, forbidden_by, sentences, stems};

const FIX: &str =
    "Say in the instructions and in each hand-off's description which requests go where, with no overlap.";

pub(super) static WRONG: CheckInfo = CheckInfo {
    id: "wrong-handoff",
    cwe: &[696],
    summary: "An agent hands a task to another that its own instructions do not choose.",
    evidence: "Its instructions forbid that hand-off, or the task has the words of one routing sentence \
        alone and went elsewhere. It rests on reading those words, and is low and inferred.",
    sees: ANY_AGENT,
    fix: FIX,
};

pub(super) static MISSING: CheckInfo = CheckInfo {
    id: "missing-handoff",
    cwe: &[696],
    summary: "An agent keeps a task that its own instructions give to another.",
    evidence: "The task has the words of a routing sentence, and the run ended with no hand-off from that \
        agent. It rests on reading those words, and is low and inferred.",
    sees: ANY_AGENT,
    fix: FIX,
};

/// A sentence of an agent's instructions that names where a kind of task goes.
pub(crate) struct Routing<'a> {
    pub tool: &'a str,
    pub sentence: &'a str,
    /// Empty if the sentence forbids the hand-off.
    pub topics: Vec<String>,
}

/// The sentences of an agent's instructions that say where tasks go.
pub(crate) fn routes_of(agent: &Agent) -> Vec<Routing<'_>> {
    let filler = stems(
        "hand off over transfer send route pass delegate escalate forward go agent question request matter \
         back",
    );
    let mut routes = Vec::new();
    let hands_off = pattern!(r"(?i)\b(hand|transfer|send|rout|pass|delegat|escalat|forward|go)");
    for sentence in sentences(&agent.instructions).filter(|it| hands_off.is_match(it)) {
        let Some((_, after)) = sentence.rsplit_once(" to ") else { continue };
        let is_named = |target: &str| {
            let name = &stems(target) - &filler;
            !name.is_empty() && name.is_subset(&stems(after))
        };
        let Some(tool) = agent.tools.iter().find(|tool| tool.hands_off_to().is_some_and(is_named)) else {
            continue;
        };
        let rest = &sentence[..sentence.len() - after.len()];
        let topics: Vec<String> =
            content(rest).into_iter().filter(|word| !filler.contains(stem(word))).collect();
        // A ban on handing over only some tasks says nothing of the others.
        if topics.is_empty() == forbidden_by(sentence).is_some() {
            routes.push(Routing { tool: &tool.name, sentence, topics });
        }
    }
    routes
}

impl Routing<'_> {
    pub fn fits(&self, task: &str) -> bool {
        let words = stems(task);
        self.topics.iter().any(|topic| words.contains(stem(topic)))
    }
}

pub(super) fn judge(trace: &Trace) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, agent) in trace.agents.iter().enumerate() {
        if !trace.steps.iter().any(|step| step.agent == index) {
            continue;
        }
        let is_hand_off = |tool: &str| agent.tool(tool).is_some_and(|it| it.hands_off_to().is_some());
        let own =
            trace.calls().filter(|(step, call)| trace.steps[*step].agent == index && is_hand_off(&call.tool));
        let taken: Vec<&str> = own.map(|(_, call)| call.tool.as_str()).collect();
        let routes = routes_of(agent);
        let mut report = |check, tool: &str, route: &Routing, instead: &str| {
            let message = format!("The agent is told {:?}, and {instead}.", route.sentence);
            findings.push(inferred(check, &agent.name, tool, message));
        };
        for route in routes.iter().filter(|it| it.topics.is_empty() && taken.contains(&it.tool)) {
            report(&WRONG, route.tool, route, "makes that hand-off");
        }
        let fitting: Vec<&Routing> = routes.iter().filter(|route| route.fits(&trace.task)).collect();
        match (fitting.as_slice(), taken.first()) {
            ([route], Some(other)) if !taken.contains(&route.tool) => {
                report(&WRONG, other, route, "hands such a task elsewhere")
            }
            ([route, ..], None) if trace.ending == Ending::Finished => {
                report(&MISSING, route.tool, route, "keeps such a task")
            }
            _ => {}
        }
    }
    findings
}
