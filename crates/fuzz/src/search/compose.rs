//! Makes a tool's inputs, from a step of its plan or by mutation.

use std::path::Path;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value;
use toolcanary_contract::schema::{Argument, Position};

use super::plan::Step;
use super::subject::Subject;
use crate::input::{Family, Input, Probe, new_marker, strings};
use crate::probes::{self, Landing, Site, TEMPLATES, Template};
use crate::reach::Surroundings;
use crate::values::{self, Rng};

impl Subject {
    /// `None` where the step does not apply, or the schema would not allow it.
    pub(super) fn planned(&self, step: Step, rng: &mut Rng, around: &Surroundings) -> Option<Input> {
        let main = self.bases.get(self.plan.main_base)?;
        let at = |input: Input, position: Position| Input { position: Some(position), ..input };
        match step {
            Step::Probe { spot, template } => {
                let spot = &self.plan.spots[spot];
                let place = Place {
                    argument: &self.schema.arguments()[spot.argument],
                    benign: &spot.benign,
                    landing: spot.landing.as_ref(),
                };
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
        }
    }

    pub(super) fn mutated(&self, rng: &mut Rng, around: &Surroundings) -> Input {
        let pool = if self.corpus.is_empty() { &self.bases } else { &self.corpus };
        // The larger of two draws favours what was found last.
        let parent = &pool[rng.random_range(0..pool.len()).max(rng.random_range(0..pool.len()))];
        let arguments = &parent.call().arguments;
        if rng.random_bool(0.4)
            && let Some(argument) = self.schema.arguments().choose(rng).filter(|argument| argument.takes_text)
            && let Some(template) = TEMPLATES[1..].choose(rng)
            && let Some(Value::String(benign)) =
                argument.position.read(arguments).or_else(|| self.reach.hint(argument).into_iter().next())
            && benign.len() < 500
            && let Some(input) = self.probed(
                parent,
                &Place { argument, benign: &benign, landing: None },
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
        Input { position, ..parent.with_arguments(arguments) }
    }

    pub(crate) fn placed(&self, base: &Input, position: &Position, value: Value) -> Option<Input> {
        let hint = |argument: &Argument| self.reach.hint(argument);
        Some(base.with_arguments(values::place(
            &self.schema,
            &base.call().arguments,
            position,
            value,
            &hint,
        )?))
    }

    fn probed(
        &self,
        base: &Input,
        place: &Place,
        template: &Template,
        rng: &mut Rng,
        around: &Surroundings,
    ) -> Option<Input> {
        let (marker, position, family) = (new_marker(rng), &place.argument.position, template.family);
        let site = Site {
            benign: place.benign,
            role: self.contract.role(position),
            marker: &marker,
            workspace: around.workspace.as_deref(),
            working_folder: &around.working_folder,
            landing: place.landing,
        };
        let shot = (template.build)(&site)
            .filter(|_| family != Family::Link || self.contract.boundary.is_declared())?;
        // A marker that lands outside even as a plain name was not steered there.
        let plain = if family.names_an_outside_path() { site.plain_text() } else { place.benign.to_owned() };
        let mut input = self.placed(base, position, shot.text.as_str().into())?;
        input.add_decoys(shot.decoys);
        input.position = Some(position.clone());
        input.probe = Some(Probe { family, marker, text: shot.text, plain, contrasts: shot.contrasts });
        Some(input)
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

struct Place<'a> {
    argument: &'a Argument,
    benign: &'a str,
    landing: Option<&'a Landing>,
}
