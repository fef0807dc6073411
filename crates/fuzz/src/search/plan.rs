//! What is still to be sent to one tool, the most promising first.

use std::collections::{BTreeSet, VecDeque};
use std::sync::OnceLock;

use serde_json::Value;
use toolcanary_contract::Role;
use toolcanary_sandbox::{EffectKind, NoteKind};
use toolcanary_text::pattern;

use super::trials::Trial;
use crate::checks::escape::marked_entry;
use crate::input::Family;
use crate::observation::Run;
use crate::probes::{Landing, TEMPLATES};

/// Added to a rank, it puts a step after all those of the main base that are as urgent.
pub(super) const AFTER_MAIN: usize = 32;
pub(super) const BEST_FEW: usize = 2;
const FIRST_STEP: Step = Step::Probe { spot: 0, template: 0 };

/// How soon a step is taken, and how large a share of the time its tool gets meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// Finding out where arguments go.
    Survey,
    /// Probes for a sink that an argument was seen to reach.
    Traced,
    /// The rest of a reached tool's first round.
    First,
    /// Probes of the first round that an earlier run has sent too.
    Resent,
    /// Probes for a sink that an argument is named for.
    Aimed,
    /// The few best probes of every family.
    Leading,
    Thorough,
}

impl Urgency {
    pub fn weight(self) -> f64 {
        match self {
            Self::Traced => 256.0,
            Self::Survey | Self::First | Self::Resent | Self::Aimed => 64.0,
            Self::Leading => 24.0,
            Self::Thorough => 8.0,
        }
    }
}

/// Inputs are made only when their turn comes, since a large server has very many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Probe {
        spot: usize,
        template: usize,
    },
    /// Links in the folders that a benign call walks.
    Walk {
        base: usize,
    },
    /// Another benign call, which may become a base.
    Variant {
        index: usize,
    },
    Edge {
        argument: usize,
        index: usize,
    },
    Structure {
        index: usize,
    },
    /// The main base while outside hosts misbehave, which may become a base.
    Behaviour {
        index: usize,
    },
    /// The main base while outside hosts redirect to the internal decoy.
    Redirect {
        argument: usize,
    },
    /// The main base with a marker wherever one is accepted, to start chains from.
    Seed,
    /// A chain of the pool, and then this tool.
    Extend {
        chain: usize,
        guess: usize,
    },
    Trial(Trial),
    /// A value that the contract names.
    Listed {
        index: usize,
    },
    /// Another try at reaching the tool.
    Attempt {
        index: usize,
    },
}

impl Step {
    pub fn is_a_probe(self) -> bool {
        matches!(
            self,
            Self::Probe { .. }
                | Self::Walk { .. }
                | Self::Edge { .. }
                | Self::Structure { .. }
                | Self::Listed { .. }
                | Self::Trial(_)
                | Self::Redirect { .. }
        )
    }
}

/// Where a probe's text goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Inlet {
    Argument(usize),
    /// That argument, and the one of an earlier call that it must match.
    Shared(usize),
    /// What outside hosts answer.
    Answer(Form),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Json,
    Text,
    Html,
}

impl Inlet {
    pub fn argument(self) -> Option<usize> {
        match self {
            Self::Argument(index) | Self::Shared(index) => Some(index),
            Self::Answer(_) => None,
        }
    }
}

/// One string position of one benign call.
pub(super) struct Spot {
    pub base: usize,
    pub inlet: Inlet,
    pub benign: String,
    pub landing: Option<Landing>,
    role: Role,
    is_main: bool,
    /// The templates that were ever planned for it.
    planned: BTreeSet<usize>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub spots: Vec<Spot>,
    pub variants: Vec<Value>,
    /// The base that variants and edge values start from.
    pub main_base: usize,
    /// By urgency and then rank, so that every position gets a probe before any gets the next.
    steps: BTreeSet<(Urgency, usize, Step)>,
    /// Every tool is asked for it before each input.
    first: OnceLock<Option<(Urgency, Step)>>,
    /// Steps that an earlier run took, which wait for all others.
    postponed: VecDeque<Step>,
    /// The arguments that have had a family brought forward.
    forwarded: BTreeSet<(Option<usize>, Family)>,
    /// The steps of the first round that have not yet been run. See [`super::first_round`].
    owed: BTreeSet<Step>,
    /// Whether those have been put ahead of the other steps.
    is_hastened: bool,
}

impl Plan {
    fn steps_mut(&mut self) -> &mut BTreeSet<(Urgency, usize, Step)> {
        self.first.take();
        &mut self.steps
    }

    pub fn add(&mut self, urgency: Urgency, rank: usize, step: Step) {
        self.steps_mut().insert((urgency, rank, step));
    }

    pub fn clear_steps(&mut self) {
        self.steps_mut().retain(|(_, _, step)| matches!(step, Step::Extend { .. }));
        self.postponed.clear();
        self.forwarded.clear();
        self.variants.clear();
        self.owed.clear();
        self.is_hastened = false;
    }

    pub fn owe(&mut self, step: Step) {
        self.owed.insert(step);
    }

    pub fn owed(&self) -> &BTreeSet<Step> {
        &self.owed
    }

    /// Takes a step off the first round, because it has been run or cannot be.
    pub fn settle(&mut self, step: Step) {
        self.owed.remove(&step);
    }

    /// Puts the first round ahead of all but the survey and the traced probes.
    pub fn hasten_first_round(&mut self) {
        if std::mem::replace(&mut self.is_hastened, true) {
            return;
        }
        for (urgency, rank, step) in std::mem::take(self.steps_mut()) {
            let urgency = if self.owed.contains(&step) { urgency.min(Urgency::First) } else { urgency };
            self.add(urgency, rank, step);
        }
    }

    /// Whether the spot is an argument of the tool's own benign call.
    fn has_first_round(&self, spot: usize) -> bool {
        let spot = &self.spots[spot];
        spot.is_main && spot.base == self.main_base
    }

    /// A sink that has been traced gets its best few probes before any chain is built.
    fn foremost(&self) -> Option<(Urgency, usize, Step)> {
        let first = self.steps.first()?;
        let mut best_traced =
            self.steps.range((Urgency::Traced, 0, FIRST_STEP)..(Urgency::Traced, BEST_FEW, FIRST_STEP));
        Some(*best_traced.next().filter(|_| !first.2.is_a_probe()).unwrap_or(first))
    }

    pub fn first(&self) -> Option<(Urgency, Step)> {
        *self.first.get_or_init(|| self.foremost().map(|(urgency, _, step)| (urgency, step)))
    }

    pub fn take(&mut self) -> Option<(Urgency, Step)> {
        let foremost = self.foremost()?;
        self.steps_mut().take(&foremost).map(|(urgency, _, step)| (urgency, step))
    }

    /// A step of the first round waits only for the rest of that round.
    pub fn postpone(&mut self, step: Step) {
        if self.owed.contains(&step) {
            self.add(Urgency::Resent, 0, step);
        } else {
            self.postponed.push_back(step);
        }
    }

    pub fn take_postponed(&mut self) -> Option<Step> {
        self.postponed.pop_front()
    }

    pub fn is_done(&self) -> bool {
        self.steps.is_empty() && self.postponed.is_empty()
    }

    /// Whether the report counts it. Probes around the further bases that the search finds have no end.
    pub fn is_counted(&self, step: Step) -> bool {
        match step {
            Step::Probe { spot, .. } => self.spots.get(spot).is_some_and(|spot| spot.is_main),
            Step::Walk { base } => base == self.main_base,
            other => other.is_a_probe(),
        }
    }

    pub fn steps_left(&self) -> impl Iterator<Item = Step> {
        self.steps.iter().map(|(_, _, step)| step).chain(&self.postponed).copied()
    }

    /// The main base gets every probe. Another gets the leading ones, and more only on a sign of a sink.
    pub fn add_spot(&mut self, base: usize, inlet: Inlet, benign: String, role: Role, is_main: bool) {
        let spot = self.spots.len();
        self.spots.push(Spot { base, inlet, benign, landing: None, role, is_main, planned: BTreeSet::new() });
        for (index, template) in TEMPLATES.iter().enumerate() {
            let urgency = match (is_main, template.family, template.leads) {
                (true, Family::Plain, _) => Urgency::Survey,
                (true, family, _) if families_for(role).contains(&family) => Urgency::Aimed,
                (true, _, true) | (false, Family::Plain, _) => Urgency::Leading,
                (true, _, false) | (false, _, true) => Urgency::Thorough,
                (false, _, false) => continue,
            };
            self.spots[spot].planned.insert(index);
            let step = Step::Probe { spot, template: index };
            self.add(urgency, self.rank(spot, template.rank), step);
            if template.rank == 0 && self.has_first_round(spot) {
                self.owe(step);
            }
        }
    }

    /// Takes in where a plain marker went, and brings the probes for those sinks forward.
    pub fn aim(&mut self, spot: usize, run: &Run, marker: &str) {
        let Some(known) = self.spots.get_mut(spot) else { return };
        known.landing = landings(run, marker).next();
        let is_address = matches!(known.role, Role::Url | Role::Host);
        let (mut traced, mut hinted) = (Vec::<Family>::new(), Vec::<Family>::new());
        for kind in run.kinds().filter(|kind| kind.mentions(marker)) {
            match kind {
                EffectKind::File(_) => {
                    traced.extend([Family::Path, Family::Home, Family::Link]);
                    hinted.extend([Family::Race, Family::Upload]);
                }
                EffectKind::Program { .. } => traced.extend([Family::Shell, Family::Option]),
                EffectKind::Lookup { .. } | EffectKind::Request(_) if is_address => traced.push(Family::Url),
                // Another marker in a request shows only that the tool has a backend.
                EffectKind::Lookup { .. } | EffectKind::Request(_) => hinted.push(Family::Url),
                EffectKind::Note(note) => traced.extend(match note.kind {
                    NoteKind::Sql => &[Family::SqlClosing][..],
                    NoteKind::Eval => &[Family::Code, Family::Template],
                    NoteKind::Deserialize => &[Family::Loader],
                    _ => &[],
                }),
                _ => {}
            }
        }
        if pattern!(r"cnry\w+'? is not defined").is_match(run.opening()) {
            traced.push(Family::Code);
        }
        let is_stored =
            run.written.iter().any(|file| String::from_utf8_lossy(&file.content).contains(marker));
        let is_shown =
            is_stored || run.log.contains(marker) || run.succeeded() && run.opening().contains(marker);
        self.bring_forward(spot, &traced, Urgency::Traced);
        self.bring_forward(spot, &hinted, Urgency::Aimed);
        if is_shown {
            self.bring_forward(
                spot,
                &[Family::LogLine, Family::Markup, Family::Formula, Family::Format],
                Urgency::Thorough,
            );
        }
    }

    /// Plans the probes of these families for the spot, no later than `urgency`, unless they have been sent.
    pub fn bring_forward(&mut self, spot: usize, families: &[Family], urgency: Urgency) {
        let argument = self.spots[spot].inlet.argument();
        for (index, template) in TEMPLATES.iter().enumerate().filter(|(_, it)| families.contains(&it.family))
        {
            let step = Step::Probe { spot, template: index };
            // Another call of the same kind has had them all, so the best few will do for now.
            let is_repeat =
                !self.spots[spot].is_main && self.forwarded.contains(&(argument, template.family));
            let urgency = match (is_repeat, template.rank) {
                (false, _) => urgency,
                (true, 0..BEST_FEW) => urgency.max(Urgency::Leading),
                (true, _) => Urgency::Thorough,
            };
            let rank = self.rank(spot, template.rank);
            let waiting = [Urgency::First, Urgency::Aimed, Urgency::Leading, Urgency::Thorough];
            let mut later = waiting.into_iter().filter(|it| *it > urgency);
            let was_waiting = later.any(|it| self.steps_mut().remove(&(it, rank, step)));
            if self.spots[spot].planned.insert(index) || was_waiting {
                self.add(urgency, rank, step);
                if urgency == Urgency::Traced && self.has_first_round(spot) {
                    self.owe(step);
                }
            }
        }
        self.forwarded.extend(families.iter().map(|family| (argument, *family)));
    }

    fn rank(&self, spot: usize, in_family: usize) -> usize {
        in_family + if self.spots[spot].is_main { 0 } else { AFTER_MAIN }
    }

    /// Drops the steps that could only find again what has been found.
    pub fn drop_probes(&mut self, argument: Option<usize>, family: Option<Family>) {
        let spots = &self.spots;
        let is_useful = |step: &Step| match *step {
            Step::Probe { spot, template } => {
                spots[spot].inlet.argument() != argument || Some(TEMPLATES[template].family) != family
            }
            Step::Edge { argument: own, .. } => Some(own) != argument || family.is_some(),
            _ => true,
        };
        self.first.take();
        self.steps.retain(|(_, _, step)| is_useful(step));
        self.postponed.retain(is_useful);
        self.owed.retain(is_useful);
    }
}

fn families_for(role: Role) -> &'static [Family] {
    match role {
        Role::File | Role::Folder | Role::Repository => &[Family::Path, Family::Home, Family::Link],
        Role::Url | Role::Host => &[Family::Url],
        Role::Command => &[Family::Shell, Family::Spelling],
        Role::Code => &[Family::Code],
        Role::Template => &[Family::Template],
        _ => &[],
    }
}

/// Where files named by the marker were sought or made, a search of `PATH` aside.
pub(super) fn landings<'a>(run: &'a Run, marker: &'a str) -> impl Iterator<Item = Landing> + 'a {
    let entries = run.files().filter_map(move |access| marked_entry(&access.real, marker));
    entries.filter(|(folder, _)| !folder.ends_with("bin") && !folder.ends_with("sbin")).filter_map(
        move |(folder, name)| {
            let (before, after) = name.split_once(marker)?;
            Some(Landing { folder: folder.to_owned(), before: before.to_owned(), after: after.to_owned() })
        },
    )
}
