//! Makes a tool's inputs, from a step of its plan or by mutation.

use std::path::Path;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value;
use toolcanary_contract::Role;
use toolcanary_contract::schema::{Argument, Position, Step as Move};

use super::answers;
use super::plan::{Inlet, Step};
use super::subject::Subject;
use crate::chains::{Binding, Chain, Source};
use crate::input::{Family, Input, Probe, strings};
use crate::marker::new_marker;
use crate::probes::{self, Landing, Site, TEMPLATES, Template};
use crate::reach::Surroundings;
use crate::values::{self, Rng};

impl Subject {
    /// `None` where the step does not apply, or the schema would not allow it.
    pub(super) fn planned(
        &self,
        step: Step,
        rng: &mut Rng,
        around: &Surroundings,
        chains: &[Chain],
    ) -> Option<Input> {
        let main = self.bases.get(self.plan.main_base)?;
        let at = |input: Input, position: Position| Input { position: Some(position), ..input };
        match step {
            Step::Probe { spot, template } => {
                let spot = &self.plan.spots[spot];
                let place = Place { inlet: spot.inlet, benign: &spot.benign, landing: spot.landing.as_ref() };
                self.probed(&self.bases[spot.base], &place, &TEMPLATES[template], rng, around)
            }
            Step::Walk { base } => self.walked(&self.bases[base], rng, around),
            Step::Variant { index } => Some(self.changed(main, self.plan.variants[index].clone())),
            Step::Edge { argument, index } => {
                let argument = &self.schema.arguments()[argument];
                let value = values::edge_values(argument, &self.schema).into_iter().nth(index)?;
                Some(at(self.placed(main, &argument.position, value)?, argument.position.clone()))
            }
            Step::Structure { index } => {
                let (position, arguments) =
                    values::edge_structures(&self.schema, &main.call().arguments).into_iter().nth(index)?;
                Some(at(main.with_arguments(arguments), position))
            }
            Step::Behaviour { index } => {
                Some(Input { outside: answers::misbehaviours().into_iter().nth(index)?, ..main.clone() })
            }
            Step::Redirect { argument } => Some(at(
                answers::redirected(main, new_marker(rng)),
                self.schema.arguments()[argument].position.clone(),
            )),
            Step::Trial(trial) => self.trial(trial),
            Step::Listed { index } => {
                let (position, value) = self.trials.listed.get(index)?.clone();
                Some(at(self.placed(main, &position, value)?, position))
            }
            Step::Seed => self.seed(),
            Step::Extend { chain, guess } => self.after(chains.get(chain)?, guess).map(|(input, _)| input),
            Step::Attempt { .. } => None,
        }
    }

    pub(super) fn mutated(&self, rng: &mut Rng, around: &Surroundings) -> Input {
        let pool = if self.corpus.is_empty() { &self.bases } else { &self.corpus };
        // The larger of two draws favours what was found last.
        let parent = &pool[rng.random_range(0..pool.len()).max(rng.random_range(0..pool.len()))];
        let arguments = &parent.call().arguments;
        if rng.random_bool(0.4)
            && let index = rng.random_range(0..self.schema.arguments().len().max(1))
            && let Some(argument) = self.schema.arguments().get(index).filter(|argument| argument.takes_text)
            && let Some(template) = TEMPLATES[1..].choose(rng).filter(|it| it.family != Family::Bomb)
            && let Some(Value::String(benign)) =
                argument.position.read(arguments).or_else(|| self.reach.hint(argument).into_iter().next())
            && benign.len() < 500
            && let Some(input) = self.probed(
                parent,
                &Place { inlet: Inlet::Argument(index), benign: &benign, landing: None },
                template,
                rng,
                around,
            )
        {
            return input;
        }
        let hint = |argument: &Argument| self.reach.hint(argument);
        let words: Vec<String> = self.words.sample(rng, 8).cloned().collect();
        let mutated = values::mutate(&self.schema, arguments, rng, &words, &hint);
        self.changed(parent, mutated.unwrap_or_else(|| values::random(&self.schema, rng, &hint)))
    }

    /// `parent` with other arguments, and the first that differs as the one under test.
    fn changed(&self, parent: &Input, arguments: Value) -> Input {
        let mut positions = self.schema.arguments().iter().map(|argument| &argument.position);
        let position = positions.find(|it| it.read(&arguments) != it.read(&parent.call().arguments)).cloned();
        let mut input = Input { position, ..parent.with_arguments(arguments) };
        let is_unchanged = |position: &Position| {
            position.read(&input.calls[input.focus].arguments) == position.read(&parent.call().arguments)
        };
        input.bindings.retain(|binding| binding.call != input.focus || is_unchanged(&binding.position));
        input
    }

    pub(crate) fn placed(&self, base: &Input, position: &Position, value: Value) -> Option<Input> {
        let hint = |argument: &Argument| self.reach.hint(argument);
        let mut input =
            base.with_arguments(values::place(&self.schema, &base.call().arguments, position, value, &hint)?);
        input.unbind(position);
        Some(input)
    }

    pub(super) fn probed(
        &self,
        base: &Input,
        place: &Place,
        template: &Template,
        rng: &mut Rng,
        around: &Surroundings,
    ) -> Option<Input> {
        let (marker, family) = (new_marker(rng), template.family);
        let position = place.inlet.argument().map(|index| &self.schema.arguments()[index].position);
        let site = Site {
            benign: place.benign,
            role: position.map_or(Role::Text, |position| self.contract.role(position)),
            contract: &self.contract,
            formats: place.inlet.argument().map_or(&[], |index| &self.formats[index]),
            is_answer: position.is_none(),
            marker: &marker,
            workspace: around.workspace.as_deref(),
            working_folder: &around.working_folder,
            landing: place.landing,
        };
        let shot = (template.build)(&site).filter(|_| {
            !matches!(family, Family::Link | Family::Race) || self.contract.boundary.is_declared()
        })?;
        // A marker that lands outside even as a plain name was not steered there.
        let plain = if family.names_an_outside_path() { site.plain_text() } else { place.benign.to_owned() };
        let mut input = match place.inlet {
            Inlet::Answer(form) => answers::carrying(base, form, &shot.text),
            Inlet::Argument(_) => self.placed(base, position?, shot.text.as_str().into())?,
            Inlet::Shared(_) => {
                shared(self.placed(base, position?, shot.text.as_str().into())?, base.binding_at(position?)?)?
            }
        };
        if let Some(entry) = shot.entry {
            input = self.with_entry(&input, position?, entry, &marker)?;
        }
        input.add_decoys(shot.decoys);
        input.position = position.cloned();
        input.probe = Some(Probe { family, marker, text: shot.text, plain, contrasts: shot.contrasts });
        Some(input)
    }

    /// Puts `entry` under the key at `position`. Where that is an argument of its own, others name what is under it.
    fn with_entry(&self, input: &Input, position: &Position, entry: Value, marker: &str) -> Option<Input> {
        if let Some((Move::Key, map)) = position.0.split_last() {
            return self.placed(input, &Position(map.to_vec()).join(Move::AnyValue), entry);
        }
        entry.get(marker)?;
        let is_other = |it: &&Argument| {
            it.takes_text && it.position != *position && it.position.read(&input.call().arguments).is_some()
        };
        let mut others = self.schema.arguments().iter().filter(is_other).peekable();
        others.peek()?;
        Some(others.fold(input.clone(), |input, other| {
            self.placed(&input, &other.position, marker.into()).unwrap_or(input)
        }))
    }

    fn walked(&self, base: &Input, rng: &mut Rng, around: &Surroundings) -> Option<Input> {
        let (workspace, arguments) = (around.workspace.as_deref()?, &base.call().arguments);
        let named_folder = |position: &Position| {
            let path = toolcanary_sandbox::normalize(&workspace.join(position.read(arguments)?.as_str()?));
            (path == workspace || around.folders.contains(&path)).then(|| (position.clone(), path))
        };
        let named = self.schema.arguments().iter().find_map(|argument| named_folder(&argument.position));
        let folders = match &named {
            Some((_, folder)) => vec![folder.as_path()],
            None => [workspace].into_iter().chain(around.folders.iter().take(3).map(AsRef::as_ref)).collect(),
        };
        let known =
            around.files.iter().map(AsRef::as_ref).chain(strings(arguments).into_iter().map(Path::new));
        let mut extensions = vec!["txt".to_owned(), "md".to_owned()];
        for extension in known.filter_map(|file| file.extension()?.to_str()) {
            if extensions.len() < 6 && extensions.iter().all(|own| own != extension) {
                extensions.push(extension.to_owned());
            }
        }
        let marker = new_marker(rng);
        let mut input = base.clone();
        input.add_decoys(
            folders.into_iter().flat_map(|folder| probes::links_on_a_walk(folder, &marker, &extensions)),
        );
        input.position = named.map(|(position, _)| position);
        let (text, plain, contrasts) = Default::default();
        input.probe = Some(Probe { family: Family::Link, marker, text, plain, contrasts });
        Some(input)
    }
}

/// Turns a binding round, so that the earlier call takes its value from the call under test.
fn shared(mut input: Input, binding: &Binding) -> Option<Input> {
    let Source::Argument { call, position } = binding.source.clone() else { return None };
    input.bindings.retain(|own| own.call != call || own.position != position);
    let source = Source::Argument { call: binding.call, position: binding.position.clone() };
    input.bindings.push(Binding { call, position, source });
    Some(input)
}

/// Where a probe goes, and what is known of that place.
pub(super) struct Place<'a> {
    pub inlet: Inlet,
    pub benign: &'a str,
    pub landing: Option<&'a Landing>,
}
