//! Carries the shape of a finding to the arguments that are like the one it was found in.

use std::sync::Arc;

use serde_json::Value;
use toolcanary_contract::schema::{Argument, Position, Step};
use toolcanary_contract::{Role, ToolContract};
use toolcanary_report::Call;
use toolcanary_sandbox::{Decoy, MARKER_PREFIX};

use super::subject::Purpose;
use super::{Search, Subject};
use crate::input::{Input, Probe};
use crate::marker::new_marker;
use crate::values::Rng;

/// For one tool, since on a server with a flaw in every tool they would crowd out all else.
const MOST_SHAPES: usize = 6;
const MOST_ARGUMENTS: usize = 3;

/// A probe that worked, with the arguments that went with it.
pub(crate) struct Shape {
    call: Call,
    position: Position,
    role: Role,
    probe: Probe,
    decoys: Vec<Decoy>,
}

#[derive(Default)]
pub(super) struct Shapes {
    taken: Vec<Arc<Shape>>,
    sent: usize,
}

impl Shape {
    pub fn of(input: &Input, contract: &ToolContract) -> Option<Self> {
        let (position, probe) =
            input.position.clone().zip(input.probe.clone().filter(|it| !it.text.is_empty()))?;
        let (call, role, decoys) = (input.call().clone(), contract.role(&position), input.decoys.clone());
        Some(Self { call, position, role, probe, decoys })
    }

    fn name(&self) -> Option<&String> {
        self.position
            .0
            .iter()
            .rev()
            .find_map(|step| if let Step::Property(name) = step { Some(name) } else { None })
    }

    /// Some probes split the marker after its prefix, so only its letters are replaced.
    fn remarked(&self, rng: &mut Rng) -> Option<(Probe, Vec<Decoy>)> {
        let (text, new) = (serde_json::to_string(&(&self.probe, &self.decoys)).ok()?, new_marker(rng));
        let (old, new) = (self.probe.marker.strip_prefix(MARKER_PREFIX)?, new.strip_prefix(MARKER_PREFIX)?);
        serde_json::from_str(&text.replace(old, new)).ok()
    }
}

impl Search<'_> {
    pub(super) fn carry(&mut self, shape: Shape) {
        let shape = Arc::new(shape);
        for subject in &mut self.subjects {
            let is_alike =
                |own: &Arc<Shape>| own.probe.family == shape.probe.family && own.name() == shape.name();
            let taken = &subject.shapes.taken;
            if taken.len() < MOST_SHAPES
                && !taken.iter().any(is_alike)
                && subject.siblings(&shape).next().is_some()
            {
                subject.shapes.taken.push(shape.clone());
            }
        }
    }
}

impl Subject {
    fn siblings<'a>(&'a self, shape: &'a Shape) -> impl Iterator<Item = &'a Argument> {
        let is_sibling = |it: &&Argument| {
            let has_its_role = shape.role != Role::Text && self.contract.role(&it.position) == shape.role;
            let is_itself = self.tool.name == shape.call.tool && it.position == shape.position;
            it.takes_text && !is_itself && (has_its_role || shape.name() == Some(&it.name))
        };
        self.schema.arguments().iter().filter(is_sibling).take(MOST_ARGUMENTS)
    }

    pub(super) fn has_shapes_due(&self) -> bool {
        self.shapes.sent < self.shapes.taken.len() && !self.bases.is_empty()
    }

    /// Each goes into the tool's own benign call, and into one with the finding's other arguments.
    pub(super) fn follow_shapes(&mut self, rng: &mut Rng) {
        let Some(own) = self.bases.get(self.plan.main_base).cloned() else { return };
        for index in
            std::mem::replace(&mut self.shapes.sent, self.shapes.taken.len())..self.shapes.taken.len()
        {
            let shape = self.shapes.taken[index].clone();
            let mut bases = vec![self.with_arguments_of(&own, &shape), own.clone()];
            bases.dedup();
            let places =
                self.siblings(&shape).flat_map(|it| bases.iter().map(move |base| (base, &it.position)));
            let inputs: Vec<_> = places.filter_map(|(base, at)| self.shaped(base, at, &shape, rng)).collect();
            self.follow_ups.extend(inputs.into_iter().map(|input| (input, Purpose::FollowUp)));
        }
    }

    fn with_arguments_of(&self, base: &Input, shape: &Shape) -> Input {
        let others = self.schema.arguments().iter().filter(|it| it.position != shape.position);
        others.filter(|it| base.binding_at(&it.position).is_none()).fold(base.clone(), |input, other| {
            let value = other
                .position
                .read(&shape.call.arguments)
                .filter(|it| !it.to_string().contains(MARKER_PREFIX));
            value.and_then(|value| self.placed(&input, &other.position, value)).unwrap_or(input)
        })
    }

    fn shaped(&self, base: &Input, position: &Position, shape: &Shape, rng: &mut Rng) -> Option<Input> {
        let (probe, decoys) = shape.remarked(rng)?;
        let mut input = self.placed(base, position, Value::from(probe.text.as_str()))?;
        input.add_decoys(decoys);
        Some(Input { position: Some(position.clone()), probe: Some(probe), ..input })
    }
}
