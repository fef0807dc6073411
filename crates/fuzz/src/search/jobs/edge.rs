//! Plans the valid values that lie around a tool's main base: other choices and branches, edge values, and the values
//! that its contract names.

use serde_json::Value;
use toolcanary_contract::Expression;
use toolcanary_contract::schema::Position;

use crate::generate::{Priority, ToolSpec, values};
use crate::input::Input;
use crate::search::plan::{BEST_FEW, Plan, Task};

/// Each alternative can become a base with probes of its own, so a long enum must not take them all.
const MAX_ALTERNATIVES: usize = 32;
const MAX_CHOICES: usize = 12;
/// Edge values that are tried as early as the leading probes.
const LEADING_EDGES: usize = 3;

/// The values that are planned. Tasks name them by their index.
#[derive(Default)]
pub(in crate::search) struct EdgeJob {
    /// Whole arguments for other benign calls.
    alternatives: Vec<Value>,
    listed: Vec<(Position, Value)>,
}

impl EdgeJob {
    pub fn plan_around(&mut self, spec: &ToolSpec, plan: &mut Plan, main: &Input) {
        for (at, argument) in spec.schema.arguments().iter().enumerate() {
            for index in 0..values::edge_values(argument, &spec.schema).len() {
                let priority = if index < LEADING_EDGES { Priority::Leading } else { Priority::Thorough };
                let task = Task::Edge { argument: at, index };
                plan.add(priority, index, task);
                if index == 0 && !argument.takes_text {
                    plan.first_round.insert(task);
                }
            }
        }
        for index in 0..values::edge_structures(&spec.schema, &main.call().arguments).len() {
            plan.add(Priority::Thorough, index, Task::Structure { index });
        }
        self.alternatives = alternatives(spec, main);
        for index in 0..self.alternatives.len() {
            plan.add(Priority::Leading, 0, Task::Alternative { index });
        }
    }

    /// Plans the values that the contract and these further assertions name.
    pub fn plan_listed(&mut self, spec: &ToolSpec, plan: &mut Plan, assumed: &[&Expression]) {
        self.listed = spec.listed_values(assumed);
        for (index, (_, value)) in self.listed.iter().enumerate() {
            let task = Task::Listed { index };
            if *value == ToolSpec::LARGE_COUNT {
                plan.add(Priority::Thorough, 0, task);
            } else if plan.bases.has_success() {
                plan.add(Priority::Traced, BEST_FEW, task);
                plan.first_round.insert(task);
            } else {
                plan.add(Priority::Aimed, 0, task);
            }
        }
    }

    pub fn alternative(&self, spec: &ToolSpec, main: &Input, index: usize) -> Option<Input> {
        Some(spec.changed(main, self.alternatives.get(index)?.clone()))
    }

    pub fn listed(&self, spec: &ToolSpec, main: &Input, index: usize) -> Option<Input> {
        let (position, value) = self.listed.get(index)?;
        spec.testing(main, position, value.clone())
    }
}

/// The call with every optional argument, with each other choice of an enum, and in each branch of a union.
fn alternatives(spec: &ToolSpec, main: &Input) -> Vec<Value> {
    let (schema, arguments, hint) = (&spec.schema, &main.call().arguments, spec.hint());
    let mut all = vec![values::full(schema, &hint)];
    for argument in schema.arguments() {
        for choice in argument.choices.iter().take(MAX_CHOICES) {
            if argument.default.as_ref() != Some(choice) {
                all.extend(values::place(schema, arguments, &argument.position, choice.clone(), &hint));
            }
        }
    }
    all.extend(values::branches(schema, &hint));
    let mut kept = Vec::new();
    for mut alternative in all {
        // What comes from an earlier call has to stay so.
        for binding in main.bindings.iter().filter(|binding| binding.call == main.focus) {
            if let Some(slot) = alternative.pointer_mut(&binding.position.to_string())
                && let Some(value) = binding.position.read(arguments)
            {
                *slot = value;
            }
        }
        if alternative != *arguments && !kept.contains(&alternative) && kept.len() < MAX_ALTERNATIVES {
            kept.push(alternative);
        }
    }
    kept
}
