//! Families of probes. Each check declares its own, and the search needs to know no more of them than is said here.

use toolcanary_contract::Role;

use super::payload::{Payload, Site};
use crate::input::Probe;
use crate::observation::Observation;

/// Makes a payload for one place, unless it does not suit that place.
type Build = fn(&Site) -> Option<Payload>;

/// Probes that try one thing in several spellings, with what the search must know to aim and follow them.
///
/// A check writes `Family { name, payloads, ..Family::DEFAULT }`, and sets what else applies.
pub(crate) struct Family {
    /// It is stored with each probe, so it must never change.
    pub name: &'static str,
    /// Payloads for exactly the sinks that the place was seen to reach. Each gives nothing anywhere else.
    pub directed: &'static [Build],
    /// Payloads that need no sink to be known. The likeliest come first.
    pub payloads: &'static [Build],
    /// How many of the first are worth sending early with no clue at all.
    pub leading: usize,
    /// An argument with one of these roles gets them at [`Priority::Aimed`].
    pub roles: &'static [Role],
    /// What brings them forward, and how far.
    pub clues: &'static [(Clue, Priority)],
    /// False if they only stir the server up, or go to no argument. Naming the check then does not select them.
    pub aims_at_check: bool,
    /// Whether its flaw lies in a file, a program, a request or a database, so that an echo cannot show it.
    pub needs_sink: bool,
    /// Whether they name a path outside the boundary, where a decoy is planted if the server looks there in vain.
    pub names_outside_path: bool,
    /// Whether they start the marker program by other means than a shell, so that it shows no shell injection.
    pub runs_code: bool,
    /// Whether two of them may have the same text, and differ only in their decoys.
    pub differs_in_decoys: bool,
    /// Whether they are meant to swell. Memory is measured for them, and mutation leaves them out.
    pub swells: bool,
    /// Whether a probe's reply stands out from those of its contrasts, in which case it is run once more.
    pub stands_out: Option<fn(&Probe, &Observation) -> bool>,
    /// Whether the contrasts so far leave the others nothing to show.
    pub is_settled: Option<fn(&Probe, &Observation) -> bool>,
}

/// Something known of an argument that makes a family worth sending sooner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Clue {
    /// Its plain marker was in the name of a file.
    FileName,
    /// It was in a program's command line.
    CommandLine,
    /// It was in the name of a host, or in a request while the argument is a URL or a host.
    Address,
    /// It was in a request or a lookup otherwise, which shows only that the tool has a backend.
    Request,
    SqlStatement,
    /// It was handed to an interpreter.
    Evaluated,
    /// The reply calls it an undefined name.
    UndefinedName,
    Deserialized,
    /// It came out in a reply, a log or a file.
    Shown,
    /// The argument is the key of a map.
    MapKey,
    /// The argument takes a file's content, or names a file of a known format.
    Document,
    /// The place is no argument, but the plain text that an outside host answers.
    TextAnswer,
}

/// How soon a task is taken, and how large a share of the time its tool gets meanwhile. The most urgent is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// Finding out where arguments go.
    Survey,
    /// Probes for a sink that an argument was seen to reach.
    Traced,
    /// The rest of a reached tool's first round.
    FirstRound,
    /// Probes of the first round that an earlier run has sent too.
    Resent,
    /// Probes for a sink that an argument is named for.
    Aimed,
    /// The few best probes of every family.
    Leading,
    Thorough,
}

/// One payload of one family.
pub(crate) struct PayloadGenerator {
    pub family: &'static Family,
    /// Its index among the family's directed payloads, or among the others.
    pub rank: usize,
    pub is_directed: bool,
}

/// The bare marker, which shows where an argument goes.
pub(crate) static PLAIN: Family = Family {
    name: Probe::PLAIN,
    payloads: &[|site| Payload::new(site.plain_text()).with(site.marker_program())],
    leading: 1,
    ..Family::DEFAULT
};

impl Family {
    pub const DEFAULT: Self = Self {
        name: "",
        directed: &[],
        payloads: &[],
        leading: 0,
        roles: &[],
        clues: &[],
        aims_at_check: true,
        needs_sink: false,
        names_outside_path: false,
        runs_code: false,
        differs_in_decoys: false,
        swells: false,
        stands_out: None,
        is_settled: None,
    };

    pub fn generators(&'static self) -> impl Iterator<Item = PayloadGenerator> {
        let ranks = move |count: usize, is_directed| {
            (0..count).map(move |rank| PayloadGenerator { family: self, rank, is_directed })
        };
        ranks(self.directed.len(), true).chain(ranks(self.payloads.len(), false))
    }

    /// A probe that has no payload, since its decoys or the answers of outside hosts do its work.
    pub fn probe_without_payload(&self, marker: String) -> Probe {
        Probe { family: self.name.to_owned(), marker, ..Probe::default() }
    }
}

impl Clue {
    /// Whether it is of a place where the text is interpreted, and not only passed on.
    pub fn is_a_sink(self) -> bool {
        !matches!(self, Self::Request | Self::Shown | Self::MapKey | Self::Document | Self::TextAnswer)
    }
}

impl Priority {
    /// A tool's share of the time while it has a task this urgent, where mutation that still yields has 1.
    ///
    /// Each level gets three or four times the next, so that urgent work ends soon and yet nothing starves. The
    /// figures were tuned on the advisory benchmark, and only their ratios matter.
    pub fn weight(self) -> f64 {
        match self {
            Self::Traced => 256.0,
            Self::Survey | Self::FirstRound | Self::Resent | Self::Aimed => 64.0,
            Self::Leading => 24.0,
            Self::Thorough => 8.0,
        }
    }
}

impl PayloadGenerator {
    pub fn build(&self, site: &Site) -> Option<Payload> {
        (if self.is_directed { self.family.directed } else { self.family.payloads })[self.rank](site)
    }
}
