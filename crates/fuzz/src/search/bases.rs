//! Plans what is sent around each of a tool's benign inputs.

use toolcanary_contract::Role;
use toolcanary_contract::schema::Argument;
use toolcanary_sandbox::Outside;

use super::answers;
use super::plan::{AFTER_MAIN, Form, Inlet, Step, Urgency};
use super::subject::Subject;
use super::trials::Trial;
use crate::chains::Flow;
use crate::input::{Family, Input};
use crate::probes::families_of;
use crate::values;

const MOST_BASES: usize = 24;
/// Chains that carry one of the tool's values onward may go past that.
const MOST_WITH_FLOWS: usize = 64;
const MOST_VARIANTS: usize = 32;
/// Edge values that are tried as early as the leading probes.
const LEADING_EDGES: usize = 3;

impl Subject {
    pub(super) fn add_main_base(&mut self, input: &Input) {
        // What was planned around a call that fails is of less use than the same around this one.
        self.plan.clear_steps();
        self.has_planned_answers = false;
        self.plan.main_base = self.bases.len();
        self.plan_around(input, true);
        for scripted in self.scripted.clone().iter().filter(|scripted| **scripted != input.as_base()) {
            self.plan_around(scripted, true);
        }
        self.start_marking();
        self.plan_trials();
        let hint = |argument: &Argument| self.reach.hint(argument);
        let (schema, arguments) = (&self.schema, &input.call().arguments);
        let mut variants = vec![values::full(schema, &hint)];
        for (at, argument) in schema.arguments().iter().enumerate() {
            let choices =
                argument.choices.iter().take(12).filter(|choice| argument.default.as_ref() != Some(choice));
            variants
                .extend(choices.filter_map(|it| {
                    values::place(schema, arguments, &argument.position, it.clone(), &hint)
                }));
            for index in 0..values::edge_values(argument, schema).len() {
                let urgency = if index < LEADING_EDGES { Urgency::Leading } else { Urgency::Thorough };
                let step = Step::Edge { argument: at, index };
                self.plan.add(urgency, index, step);
                if index == 0 && !argument.takes_text {
                    self.plan.owe(step);
                }
            }
        }
        variants.extend(values::branches(schema, &hint));
        for mut variant in variants {
            // What comes from an earlier call has to stay so.
            for binding in input.bindings.iter().filter(|binding| binding.call == input.focus) {
                let slot = variant.pointer_mut(&binding.position.to_string());
                slot.zip(binding.position.read(arguments))
                    .into_iter()
                    .for_each(|(slot, value)| *slot = value);
            }
            let index = self.plan.variants.len();
            if variant != *arguments && !self.plan.variants.contains(&variant) && index < MOST_VARIANTS {
                self.plan.variants.push(variant);
                self.plan.add(Urgency::Leading, 0, Step::Variant { index });
            }
        }
        for index in 0..values::edge_structures(schema, arguments).len() {
            self.plan.add(Urgency::Thorough, index, Step::Structure { index });
        }
    }

    pub(super) fn add_base(&mut self, input: &Input) {
        if (1..MOST_BASES).contains(&self.bases.len()) {
            self.plan_around(input, false);
        }
    }

    pub(super) fn add_scripted(&mut self, input: Input) {
        match self.bases.get(self.plan.main_base) {
            None => self.add_main_base(&input),
            Some(main) if *main != input => self.plan_around(&input, true),
            Some(_) => {}
        }
        self.scripted.push(input);
    }

    /// With `in_full`, every position gets every probe.
    fn plan_around(&mut self, input: &Input, in_full: bool) {
        let (base, arguments) = (self.bases.len(), &input.call().arguments);
        self.bases.push(input.as_base());
        self.plan.add(
            if in_full { Urgency::Aimed } else { Urgency::Thorough },
            if in_full { 0 } else { AFTER_MAIN },
            Step::Walk { base },
        );
        // What a server does when its service fails is other code, for the optional arguments too.
        let may_fall_back = matches!(input.outside, Outside::Unreachable | Outside::Status { .. });
        for (index, argument) in self.schema.arguments().iter().enumerate().filter(|(_, it)| it.takes_text) {
            if in_full || may_fall_back || argument.position.read(arguments).is_some() {
                let role = self.contract.role(&argument.position);
                self.plan.add_spot(
                    base,
                    Inlet::Argument(index),
                    self.benign_text(argument, input),
                    role,
                    in_full,
                );
                if in_full {
                    let named =
                        self.contract.look_for.get(&argument.position.to_string()).into_iter().flatten();
                    let named: Vec<Family> = named.flat_map(|check| families_of(check)).copied().collect();
                    self.plan.bring_forward(self.plan.spots.len() - 1, &named, Urgency::Traced);
                    self.plan.bring_forward(
                        self.plan.spots.len() - 1,
                        &self.advice.suspected,
                        Urgency::Traced,
                    );
                }
                let takes_a_file = matches!(role, Role::Base64 | Role::DataUrl | Role::Document)
                    || !self.formats[index].is_empty() && matches!(role, Role::File | Role::Url);
                if in_full && argument.position.0.last() == Some(&toolcanary_contract::schema::Step::Key) {
                    self.plan.bring_forward(
                        self.plan.spots.len() - 1,
                        &[Family::Prototype],
                        Urgency::Leading,
                    );
                }
                if in_full && takes_a_file {
                    self.plan.bring_forward(
                        self.plan.spots.len() - 1,
                        &[Family::Loader, Family::Entity, Family::Archive, Family::Bomb],
                        Urgency::Aimed,
                    );
                }
            }
        }
    }

    /// `base` is a chain whose call under test is this tool's, and whose last call gets the value.
    pub(super) fn add_flow(&mut self, base: Input, flow: &Flow) {
        let arguments = self.schema.arguments();
        let index = arguments.iter().position(|argument| argument.position == flow.position);
        if let Some(index) = index.filter(|_| (1..MOST_WITH_FLOWS).contains(&self.bases.len())) {
            let (benign, role) =
                (self.benign_text(&arguments[index], &base), self.contract.role(&flow.position));
            self.plan.add_spot(self.bases.len(), Inlet::Argument(index), benign, role, flow.reaches_sink);
            self.bases.push(base);
        }
    }

    /// For a tool that talks to outside hosts: their faults, and probes in their answers.
    pub(super) fn plan_answers(&mut self) {
        if self.bases.is_empty() || std::mem::replace(&mut self.has_planned_answers, true) {
            return;
        }
        for index in 0..answers::misbehaviours().len() {
            self.plan.add(
                if index == 0 { Urgency::Leading } else { Urgency::Thorough },
                index,
                Step::Behaviour { index },
            );
        }
        for trial in [Trial::CutOff, Trial::UntrustedCertificate] {
            self.plan.add(Urgency::Aimed, 2, Step::Trial(trial));
        }
        for form in [Form::Json, Form::Text, Form::Html] {
            self.plan.add_spot(
                self.plan.main_base,
                Inlet::Answer(form),
                "sample".to_owned(),
                Role::Text,
                false,
            );
            if form == Form::Text {
                self.plan.bring_forward(self.plan.spots.len() - 1, &[Family::Download], Urgency::Leading);
            }
        }
        let url = self.contract.roles.iter().position(|(_, role)| matches!(role, Role::Url | Role::Host));
        if let Some(argument) = url {
            self.plan.add(Urgency::Thorough, 0, Step::Redirect { argument });
        }
    }

    fn benign_text(&self, argument: &Argument, input: &Input) -> String {
        let own = argument.position.read(&input.call().arguments);
        let values = own.into_iter().chain(self.reach.hint(argument));
        let mut texts = values.filter_map(|value| value.as_str().map(str::to_owned));
        texts.find(|text| !text.contains(toolcanary_sandbox::MARKER_PREFIX)).unwrap_or_default()
    }
}
