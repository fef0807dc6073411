//! What is still to be sent to one tool, the most promising first.

use std::collections::BTreeSet;

use serde_json::Value;
use toolcanary_contract::Role;
use toolcanary_sandbox::EffectKind;

use crate::checks::escape::marked_entry;
use crate::input::Family;
use crate::observation::Run;
use crate::probes::{Landing, TEMPLATES};

/// How soon a step is taken, and how large a share of the time its tool gets meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// Finding out where arguments go.
    Survey,
    /// Probes for a sink that an argument was seen to reach, or is named for.
    Aimed,
    /// The few best probes of every family.
    Leading,
    Thorough,
}

impl Urgency {
    pub fn weight(self) -> f64 {
        match self {
            Self::Survey | Self::Aimed => 64.0,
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
}

/// One string position of one benign call.
pub(super) struct Spot {
    pub base: usize,
    pub argument: usize,
    pub benign: String,
    pub landing: Option<Landing>,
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
}

impl Plan {
    pub fn add(&mut self, urgency: Urgency, rank: usize, step: Step) {
        self.steps.insert((urgency, rank, step));
    }

    pub fn clear_steps(&mut self) {
        self.steps.clear();
        self.variants.clear();
    }

    pub fn take(&mut self) -> Option<(Urgency, Step)> {
        self.steps.pop_first().map(|(urgency, _, step)| (urgency, step))
    }

    pub fn probes_left(&self) -> u64 {
        self.steps.iter().filter(|(_, _, step)| !matches!(step, Step::Variant { .. })).count() as u64
    }

    /// The main base gets every probe. Another gets the leading ones, and more only on a sign of a sink.
    pub fn add_spot(&mut self, base: usize, argument: usize, benign: String, role: Role, is_main: bool) {
        let spot = self.spots.len();
        self.spots.push(Spot { base, argument, benign, landing: None, planned: BTreeSet::new() });
        for (index, template) in TEMPLATES.iter().enumerate() {
            let urgency = match (is_main, template.family, template.leads) {
                (true, Family::Plain, _) => Urgency::Survey,
                (true, family, _) if families_for(role).contains(&family) => Urgency::Aimed,
                (true, _, true) | (false, Family::Plain, _) => Urgency::Leading,
                (true, _, false) | (false, _, true) => Urgency::Thorough,
                (false, _, false) => continue,
            };
            self.spots[spot].planned.insert(index);
            self.add(urgency, template.rank, Step::Probe { spot, template: index });
        }
    }

    /// Takes in where a plain marker went, and brings the probes for those sinks forward.
    pub fn aim(&mut self, spot: usize, run: &Run, marker: &str) {
        let Some(known) = self.spots.get_mut(spot) else { return };
        known.landing = landings(run, marker).next();
        let mut families = Vec::new();
        for kind in run.kinds() {
            families.extend(match kind {
                EffectKind::File(_) if kind.mentions(marker) => {
                    &[Family::Path, Family::Home, Family::Link][..]
                }
                EffectKind::Program { .. } if kind.mentions(marker) => &[Family::Shell, Family::Option],
                EffectKind::Lookup { .. } | EffectKind::Request(_) if kind.mentions(marker) => &[Family::Url],
                _ => &[],
            });
        }
        for (index, template) in TEMPLATES.iter().enumerate().filter(|(_, it)| families.contains(&it.family))
        {
            let step = Step::Probe { spot, template: index };
            let waiting = [Urgency::Leading, Urgency::Thorough]
                .iter()
                .any(|it| self.steps.remove(&(*it, template.rank, step)));
            if self.spots[spot].planned.insert(index) || waiting {
                self.add(Urgency::Aimed, template.rank, step);
            }
        }
    }

    /// Drops the steps that could only find again what has been found.
    pub fn drop_probes(&mut self, argument: usize, family: Option<Family>) {
        let spots = &self.spots;
        self.steps.retain(|(_, _, step)| match *step {
            Step::Probe { spot, template } => {
                spots[spot].argument != argument || Some(TEMPLATES[template].family) != family
            }
            Step::Edge { argument: own, .. } => own != argument || family.is_some(),
            _ => true,
        });
    }
}

fn families_for(role: Role) -> &'static [Family] {
    match role {
        Role::File | Role::Folder | Role::Repository => &[Family::Path, Family::Home, Family::Link],
        Role::Url | Role::Host => &[Family::Url],
        Role::Command => &[Family::Shell],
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
