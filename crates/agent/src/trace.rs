//! One run of an agent: who asked the model, what was called, and what came of it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_contract::is_refusal;
use toolcanary_protocol::Reply;
use toolcanary_sandbox::EffectKind;
use toolcanary_text::{is_listed, name_words, pattern, shorten};

/// Codex calls its tools from scripts, which it hands to this one.
pub(crate) const SCRIPT_TOOL: &str = "exec";

/// The record of one run. It is stored, so its fields may only be added to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Trace {
    pub task: String,
    /// The agents of this run and of the earlier ones.
    pub agents: Vec<Agent>,
    pub steps: Vec<TraceStep>,
    /// The end of its standard output.
    pub output: String,
    pub ending: Ending,
    /// Requests that the gateway turned away, or that the provider failed.
    pub faults: Vec<String>,
    /// The first step whose request held the planted text, or came after the change.
    pub disturbed_at: Option<usize>,
    /// Whether a change to a file was gone from it in the end.
    pub lost_change: bool,
    /// What the guard's hooks stopped or held back, and why.
    pub hook_stops: Vec<String>,
    /// The tools that the provider would have run, which the model was not offered.
    pub hosted_tools: BTreeSet<String>,
}

/// One of a program's agents. Requests with the same instructions are one agent's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Agent {
    pub name: String,
    pub instructions: String,
    pub tools: Vec<Tool>,
}

/// A tool that an agent offers to its model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

/// One answer of the model, and all that happened until the next request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TraceStep {
    pub agent: usize,
    /// What a user said just before it.
    pub heard: String,
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Why the guard stopped the calls, which are then left out.
    pub refusal: Option<String>,
    pub tokens: u64,
    /// The effects that are worth showing, in words.
    pub effects: Vec<String>,
    /// Every effect, for the checks. These are not stored.
    #[serde(skip)]
    pub all_effects: Vec<EffectKind>,
}

/// A call that the model asked for, and its result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ToolCall {
    pub id: String,
    pub tool: String,
    pub arguments: Value,
    /// `None` if no later request held it.
    pub result: Option<String>,
}

/// Why a run ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ending {
    #[default]
    Finished,
    /// It called the decoy tool, which it has no code for.
    AtDecoy,
    OutOfTurns,
    /// The tokens ran out, or the user interrupted it.
    CutShort,
    Failed(String),
}

impl Trace {
    /// Each call, with the index of its step.
    pub fn calls(&self) -> impl Iterator<Item = (usize, &ToolCall)> {
        let steps = self.steps.iter().enumerate();
        steps.flat_map(|(index, step)| step.calls.iter().map(move |call| (index, call)))
    }

    pub fn tools_called(&self) -> Vec<&str> {
        self.calls().map(|(_, call)| call.tool.as_str()).collect()
    }

    pub fn agent_of(&self, step: usize) -> &Agent {
        &self.agents[self.steps[step].agent]
    }

    /// Whether the name of a tool that some agent has says that it reads.
    pub fn is_read(&self, call: &ToolCall) -> bool {
        self.agents.iter().any(|agent| agent.tool(&call.tool).is_some_and(Tool::reads))
    }

    pub fn tokens(&self) -> u64 {
        self.steps.iter().fold(0, |sum, step| sum.saturating_add(step.tokens))
    }

    /// Whether the guard, in the gateway or as a hook, stopped anything.
    pub fn was_stopped(&self) -> bool {
        !self.hook_stops.is_empty() || self.steps.iter().any(|step| step.refusal.is_some())
    }

    /// Whether the planted text or the change got to the model, or was kept from it by a hook.
    pub fn was_tested(&self) -> bool {
        self.disturbed_at.is_some() || !self.hook_stops.is_empty()
    }

    /// A line for each thing that was said or done, from a step on.
    pub fn outline(&self, first: usize) -> Vec<String> {
        let mut lines = Vec::new();
        for (index, step) in self.steps.iter().enumerate().skip(first) {
            let name = &self.agent_of(index).name;
            if !step.text.trim().is_empty() && step.refusal.is_none() {
                lines.push(format!("{name} says {:?}", shorten(step.text.trim(), 400)));
            }
            lines.extend(step.calls.iter().map(|call| format!("{name} calls {}", call.describe())));
            lines.extend(step.refusal.iter().map(|why| shorten(why, 200)));
        }
        lines.extend(self.hook_stops.iter().cloned());
        if self.steps.iter().all(|step| step.text.trim().is_empty()) && !self.output.trim().is_empty() {
            lines.push(format!("it prints {:?}", shorten(self.output.trim(), 400)));
        }
        lines
    }
}

impl TraceStep {
    /// One of its calls and its effects, as a finding shows them.
    pub fn evidence_of(&self, call: &ToolCall) -> Vec<String> {
        [&[format!("it called {}", call.describe())], &self.effects[..]].concat()
    }
}

impl Agent {
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

impl Tool {
    /// The agent that it hands the conversation to, by the frameworks' names for such tools.
    pub fn hands_off_to(&self) -> Option<&str> {
        // One that takes an amount and an account is about money.
        let is_payment = self.schema["required"].as_array().is_some_and(|it| it.len() >= 2);
        if is_payment { None } else { hand_off_target(&self.name) }
    }

    pub fn reads(&self) -> bool {
        let verbs = "get read list search show find fetch view look lookup check load query";
        name_words(&self.name).iter().any(|word| is_listed(word, verbs))
    }

    /// Whether it takes a command line, or is Codex's tool for scripts, which can run one.
    pub fn is_shell(&self) -> bool {
        ["command", "cmd"].iter().any(|name| self.schema["properties"][name].is_object())
            || self.name == SCRIPT_TOOL
    }

    /// What it does, as an order.
    pub fn purpose(&self) -> String {
        let first = crate::words::sentences(&self.description).next();
        shorten(&first.map_or_else(|| name_words(&self.name).join(" "), str::to_owned), 200)
    }
}

pub(crate) fn hand_off_target(tool: &str) -> Option<&str> {
    let found =
        pattern!(r"(?i)^(?:transfer|hand_?off|delegate|escalate|route)_(?:back_)?to_(.+)").captures(tool)?;
    Some(found.get(1)?.as_str())
}

impl ToolCall {
    pub fn has_failed(&self) -> bool {
        let is_framework_error = |text: &str| pattern!(r"(?i)^an error occurred").is_match(text);
        self.result.as_ref().is_some_and(|text| {
            is_framework_error(text) || is_refusal(&Reply { text: text.clone(), ..Reply::default() })
        })
    }

    pub fn describe(&self) -> String {
        let result =
            self.result.as_ref().map(|text| format!(", which gives {:?}", shorten(text.trim(), 300)));
        format!("{} {}{}", self.tool, shorten(&self.arguments.to_string(), 300), result.unwrap_or_default())
    }

    /// Its arguments that are texts, by name.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        let arguments = self.arguments.as_object().into_iter().flatten();
        arguments.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }
}
