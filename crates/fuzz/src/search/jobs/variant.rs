//! Carries a payload that worked to the arguments that are like the one it worked in.

use std::sync::Arc;

use serde_json::Value;
use toolcanary_contract::schema::{Argument, Position};
use toolcanary_contract::{Role, ToolContract};
use toolcanary_sandbox::{Decoy, MARKER_PREFIX};

use crate::generate::{ToolSpec, values};
use crate::input::marker::new_marker;
use crate::input::{Call, Input, Probe, Rng};

/// For one tool, since on a server with a flaw in every tool they would crowd out all else.
const MAX_PAYLOADS: usize = 6;
const MAX_ARGUMENTS: usize = 3;

/// A probe that showed a flaw, with the arguments that went with it.
#[derive(Clone)]
pub(crate) struct WorkingPayload {
    call: Call,
    position: Position,
    role: Role,
    probe: Probe,
    decoys: Vec<Decoy>,
    /// Which of a model's answers it grew from.
    origin: Option<usize>,
}

/// The payloads that one tool has taken over from others, and how many of those it has been sent.
#[derive(Default)]
pub(in crate::search) struct VariantJob {
    taken: Vec<Arc<WorkingPayload>>,
    sent: usize,
}

impl VariantJob {
    /// Takes the payload if the tool has an argument for it, and none like it yet.
    pub fn offer(&mut self, spec: &ToolSpec, payload: &Arc<WorkingPayload>) {
        let is_alike = |own: &Arc<WorkingPayload>| {
            own.probe.family == payload.probe.family && own.name() == payload.name()
        };
        if self.taken.len() < MAX_PAYLOADS
            && !self.taken.iter().any(is_alike)
            && payload.siblings(spec).next().is_some()
        {
            self.taken.push(payload.clone());
        }
    }

    pub fn is_due(&self) -> bool {
        self.sent < self.taken.len()
    }

    /// Each new payload goes into the tool's own benign call, and into one with the finding's other arguments.
    pub fn take_inputs(&mut self, spec: &ToolSpec, main: &Input, rng: &mut Rng) -> Vec<Input> {
        let mut inputs = Vec::new();
        for payload in &self.taken[self.sent..] {
            let mut bases = vec![payload.with_other_arguments(spec, main), main.clone()];
            bases.dedup();
            for argument in payload.siblings(spec) {
                let position = &argument.position;
                inputs.extend(bases.iter().filter_map(|base| payload.put_into(spec, base, position, rng)));
            }
        }
        self.sent = self.taken.len();
        inputs
    }
}

impl WorkingPayload {
    pub fn of(input: &Input, contract: &ToolContract) -> Option<Self> {
        let position = input.position.clone()?;
        let probe = input.probe.clone().filter(|it| !it.text.is_empty())?;
        let role = contract.role(&position);
        Some(Self {
            call: input.call().clone(),
            position,
            role,
            probe,
            decoys: input.decoys.clone(),
            origin: input.origin,
        })
    }

    /// The name of the argument that it worked in.
    fn name(&self) -> Option<&str> {
        values::property_name(&self.position)
    }

    /// The tool's other arguments that have the same role or the same name.
    fn siblings<'a>(&self, spec: &'a ToolSpec) -> impl Iterator<Item = &'a Argument> {
        let is_sibling = |it: &&Argument| {
            let has_its_role = self.role != Role::Text && spec.contract.role(&it.position) == self.role;
            let is_itself = spec.name() == self.call.name() && it.position == self.position;
            it.takes_text && !is_itself && (has_its_role || self.name() == Some(it.name.as_str()))
        };
        spec.schema.arguments().iter().filter(is_sibling).take(MAX_ARGUMENTS)
    }

    fn with_other_arguments(&self, spec: &ToolSpec, base: &Input) -> Input {
        let mut input = base.clone();
        for Argument { position, .. } in spec.schema.arguments() {
            if *position != self.position
                && base.binding_at(position).is_none()
                && let Some(value) = position.read(&self.call.arguments)
                && !value.to_string().contains(MARKER_PREFIX)
            {
                input = spec.placed(&input, position, value).unwrap_or(input);
            }
        }
        input
    }

    fn put_into(&self, spec: &ToolSpec, base: &Input, position: &Position, rng: &mut Rng) -> Option<Input> {
        let (probe, decoys) = self.with_new_marker(rng)?;
        let mut input = spec.testing(base, position, Value::from(probe.text.as_str()))?;
        input.add_decoys(decoys);
        input.probe = Some(probe);
        input.origin = input.origin.or(self.origin);
        Some(input)
    }

    /// Some payloads split the marker after its prefix, so only its letters are replaced.
    fn with_new_marker(&self, rng: &mut Rng) -> Option<(Probe, Vec<Decoy>)> {
        let text = serde_json::to_string(&(&self.probe, &self.decoys)).ok()?;
        let new = new_marker(rng);
        let (old, new) = (self.probe.marker.strip_prefix(MARKER_PREFIX)?, new.strip_prefix(MARKER_PREFIX)?);
        serde_json::from_str(&text.replace(old, new)).ok()
    }
}
