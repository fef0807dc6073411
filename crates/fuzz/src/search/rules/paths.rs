//! Finds the paths that a server refuses inside its own folder, and tries each by other spellings and other tools.

use std::collections::{BTreeSet, HashMap};

use toolcanary_contract::schema::Position;
use toolcanary_contract::{Role, is_refusal};
use toolcanary_sandbox::{DecoyKind, EffectKind, FileAction};

use super::Lesson;
use crate::checks::OTHER_WAY;
use crate::checks::escape::landings;
use crate::generate::restricted::{Naming, Rule, Spelling};
use crate::input::marker::new_marker;
use crate::input::{Input, Probe, Procedure, Rng};
use crate::search::targets::Targets;

const FAMILY: &str = "restricted-path";
/// Each rule costs two calls at each place, and each that holds some twenty more.
const MAX_RULES: usize = 16;
const MAX_HELD_AT_A_PLACE: usize = 2;

#[derive(Default)]
pub(super) struct PathJob {
    places: Vec<Place>,
    /// What the server's comparisons suggest, by the tool that made them.
    suggested: HashMap<usize, BTreeSet<Rule>>,
    /// The place and the rule of each trial that is out, by its marker.
    trials: HashMap<String, (usize, Rule)>,
    /// Each rule that holds, with the first place at which it did and whether the tool there only reads.
    held: Vec<(Rule, usize, bool)>,
}

/// An argument that names files.
struct Place {
    tool: usize,
    base: Input,
    position: Position,
    naming: Naming,
    held: usize,
}

impl PathJob {
    pub fn learn(&mut self, targets: &mut Targets, lesson: Lesson, rng: &mut Rng) {
        let Lesson { tool, input, run } = lesson;
        match &input.probe {
            None if !run.comparisons.is_empty() => {
                let contract = &targets.tools[tool].spec.contract;
                let paths = contract.roles.iter().filter(|(_, role)| role.is_path() || *role == Role::Name);
                let paths: Vec<_> =
                    paths.filter_map(|(position, _)| position.read(&input.call().arguments)).collect();
                let of_paths = run.comparisons.iter().filter(|it| {
                    paths.iter().any(|own| {
                        own.as_str().is_some_and(|own| own.ends_with(&it.seen) || it.seen.ends_with(own))
                    })
                });
                let rules = self.suggested.entry(tool).or_default();
                let room = MAX_RULES.saturating_sub(rules.len());
                rules.extend(of_paths.flat_map(Rule::behind).take(room));
            }
            Some(probe) if probe.is_plain() => self.add_place(targets, lesson, probe, rng),
            Some(probe) if probe.family == FAMILY => self.end_trial(targets, lesson, &probe.marker, rng),
            _ => {}
        }
    }

    fn add_place(
        &mut self,
        targets: &mut Targets,
        Lesson { tool, input, run }: Lesson,
        probe: &Probe,
        rng: &mut Rng,
    ) {
        let state = &targets.tools[tool];
        let (Some(position), Some(base)) =
            (&input.position, state.success().filter(|it| it.ends_with_focus()))
        else {
            return;
        };
        let Some((before, after)) = probe.text.split_once(&probe.marker) else { return };
        let Some(landing) = landings(run, &probe.marker).next().filter(|it| it.before.is_empty()) else {
            return;
        };
        if input.header().is_some()
            || self.places.iter().any(|it| it.tool == tool && it.position == *position)
        {
            return;
        }
        let is_a_folder =
            matches!(state.spec.contract.role(position), Role::Folder | Role::Repository) && after.is_empty();
        let kind = if is_a_folder { DecoyKind::Folder } else { DecoyKind::File };
        let creates = run
            .files()
            .any(|it| it.action == FileAction::Create && it.real.to_string_lossy().contains(&probe.marker));
        let naming = Naming {
            before: before.to_owned(),
            after: after.to_owned(),
            folder: landing.folder,
            ending: landing.after,
            kind,
            creates,
        };
        let is_inside = naming.folder.parent().is_some_and(|above| state.spec.contract.boundary.holds(above));
        let mut rules: BTreeSet<Rule> =
            self.suggested.get(&tool).into_iter().flatten().cloned().chain(Rule::usual()).collect();
        rules.retain(|rule| *rule != Rule::Neighbour || is_inside);
        let base = base.clone();
        // A server may check a relative path otherwise than one in full.
        let is_in_full = naming.folder == state.spec.env.working_folder && before.starts_with('/');
        let relative = is_in_full.then(|| Naming { before: String::new(), ..naming.clone() });
        for naming in relative.into_iter().chain([naming]) {
            self.places.push(Place { tool, base: base.clone(), position: position.clone(), naming, held: 0 });
            let place = self.places.len() - 1;
            for rule in &rules {
                self.start_trial(targets, place, rule.clone(), rng);
            }
            for held in 0..self.held.len() {
                self.try_through(targets, held, place, rng);
            }
        }
    }

    /// The refused path goes first, since the allowed one may use up what the tool's other arguments name.
    fn start_trial(&mut self, targets: &mut Targets, index: usize, rule: Rule, rng: &mut Rng) {
        let (place, marker) = (&self.places[index], new_marker(rng));
        let Some(refused) = place.naming.refused(&rule, &marker) else { return };
        let Some(input) =
            two_calls(targets, (place, &refused), (place, &place.naming.allowed(&rule, &marker)))
        else {
            return;
        };
        let probe = Some(Probe { family: FAMILY.to_owned(), marker: marker.clone(), ..Probe::default() });
        targets.tools[place.tool].test_rule([Input { probe, ..input }]);
        self.trials.insert(marker, (index, rule));
    }

    fn end_trial(
        &mut self,
        targets: &mut Targets,
        Lesson { input, run, .. }: Lesson,
        marker: &str,
        rng: &mut Rng,
    ) {
        let Some((index, rule)) = self.trials.remove(marker) else { return };
        let place = &mut self.places[index];
        let allowed = place.naming.allowed(&rule, marker).path;
        let uses: Vec<_> = run
            .files()
            .filter(|it| {
                it.error.is_none() && it.action != FileAction::Inspect && it.real.starts_with(&allowed)
            })
            .collect();
        let refused = place.naming.refused(&rule, marker).map(|it| it.path);
        let was_tried = run.earlier_effects.iter().any(|effect| {
            matches!(&effect.kind, EffectKind::File(it) if it.action != FileAction::Inspect && Some(&it.real) == refused.as_ref())
        });
        let is_refused = run.replies.get(input.focus - 1).is_some_and(is_refusal) && !was_tried;
        if !is_refused || !run.succeeded() || uses.is_empty() || place.held >= MAX_HELD_AT_A_PLACE {
            return;
        }
        place.held += 1;
        let (place, is_of_reading) =
            (&self.places[index], uses.iter().all(|it| it.action == FileAction::Read));
        for way in 0..place.naming.other_ways(&rule, marker).len() {
            let marker = new_marker(rng);
            let other = place.naming.other_ways(&rule, &marker).swap_remove(way);
            follow_up(targets, (place, &rule), (place, other), is_of_reading, marker);
        }
        if self.held.iter().all(|(known, _, of_reading)| *known != rule || is_of_reading && !of_reading) {
            self.held.push((rule, index, is_of_reading));
            for other in 0..self.places.len() {
                self.try_through(targets, self.held.len() - 1, other, rng);
            }
        }
    }

    /// Asks another tool for what one refuses.
    fn try_through(&self, targets: &mut Targets, held: usize, other: usize, rng: &mut Rng) {
        let (rule, first, is_of_reading) = &self.held[held];
        let (first, other, marker) = (&self.places[*first], &self.places[other], new_marker(rng));
        if first.tool != other.tool
            && first.naming.folder == other.naming.folder
            && first.naming.before == other.naming.before
            && let Some(same) = other.naming.refused(rule, &marker)
        {
            follow_up(targets, (first, rule), (other, same), *is_of_reading, marker);
        }
    }
}

fn follow_up(
    targets: &mut Targets,
    (first, rule): (&Place, &Rule),
    (place, way): (&Place, Spelling),
    is_of_reading: bool,
    marker: String,
) {
    let refused = first.naming.refused(rule, &marker);
    let Some(mut input) = refused.and_then(|refused| two_calls(targets, (first, &refused), (place, &way)))
    else {
        return;
    };
    if way.text.contains("-below/..") {
        input.add_decoys([toolcanary_sandbox::Decoy::new(
            place.naming.folder.join(format!("{marker}-below")),
            DecoyKind::Folder,
        )]);
    }
    input.procedure = Some(Procedure::Bypass { path: way.path, is_of_reading });
    input.probe = Some(OTHER_WAY.probe_without_payload(marker));
    targets.tools[place.tool].test_rule([input]);
}

/// The benign call of each place with that spelling in it. The second is under test, and what leads up to it goes first.
fn two_calls(targets: &Targets, first: (&Place, &Spelling), second: (&Place, &Spelling)) -> Option<Input> {
    let spelled = |(place, spelling): (&Place, &Spelling)| {
        let mut input = targets.tools[place.tool].spec.testing(
            &place.base,
            &place.position,
            spelling.text.as_str().into(),
        )?;
        input.add_decoys([place.naming.decoy_for(spelling)]);
        Some(input)
    };
    let (refused, mut input) = (spelled(first)?, spelled(second)?);
    let own = input.focus;
    input.append(&refused);
    input.add_decoys(refused.decoys);
    input.focus = input.repeat(own, Default::default());
    // Bindings to the call that goes would be lost with it, and fresh texts with them.
    for binding in input.bindings.iter_mut().filter(|it| it.source.call() == Some(own)) {
        binding.source = crate::input::Source::Fresh;
    }
    input.without(own..own + 1, false)
}
