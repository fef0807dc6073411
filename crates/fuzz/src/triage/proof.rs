//! What is stored with a finding so that it can be replayed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toolcanary_contract::ToolContract;
use toolcanary_sandbox::{Facility, SandboxSpec};

use super::reproducer::Reproduced;
use crate::checks::ServerFacts;
use crate::execute::{Arrival, Catalog};
use crate::input::Input;
use crate::search::Targets;

/// The input behind a finding, with all that it was run and judged with. It is stored, so its fields may only be
/// added to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    pub(crate) check: String,
    pub(crate) input: Input,
    pub(crate) contract: ToolContract,
    #[serde(default)]
    pub(crate) server: ServerFacts,
    /// A benign input for the same tool, and whether it succeeded.
    pub(crate) benign: Option<(Input, bool)>,
    /// Folders of its own tree that the server had been allowed to write in.
    writable: Vec<PathBuf>,
    /// The variables that got decoys, and the programs that got stand-ins, for it to start.
    #[serde(default)]
    variables: Vec<String>,
    #[serde(default)]
    stand_ins: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    facilities: Vec<Facility>,
    /// For each of its tools that the server did not list at first, what came before that.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) arrivals: BTreeMap<String, Arrival>,
}

impl Proof {
    pub(crate) fn new(
        reproduced: &Reproduced,
        targets: &Targets,
        catalog: &Catalog,
        sandbox_spec: &SandboxSpec,
    ) -> Self {
        let Reproduced { check, target, input, .. } = reproduced;
        let benign =
            targets.tool(*target).and_then(|tool| Some((tool.benign()?.clone(), tool.has_succeeded())));
        let mut arrivals = BTreeMap::new();
        for call in input.calls.iter().chain(benign.iter().flat_map(|(benign, _)| &benign.calls)) {
            if let Some(arrival) = catalog.arrival_of(call.name()) {
                arrivals.insert(call.name().to_owned(), Arrival::clone(arrival));
            }
        }
        Self {
            check: check.info.id.to_owned(),
            input: input.clone(),
            contract: targets.contract(*target).clone(),
            server: targets.facts.clone(),
            benign,
            writable: sandbox_spec.writable_folders(),
            variables: sandbox_spec.decoy_variables(),
            stand_ins: sandbox_spec.stand_ins(),
            facilities: sandbox_spec.facilities(),
            arrivals,
        }
    }

    /// False for a stored proof that has been damaged.
    pub fn is_well_formed(&self) -> bool {
        self.input.is_well_formed()
            && self.benign.iter().all(|(input, _)| input.is_well_formed())
            && self.arrivals.values().flat_map(|arrival| &arrival.after).all(Input::is_well_formed)
    }

    /// Gives later servers what the one of the finding had been given.
    pub(crate) fn provide(&self, sandbox_spec: &SandboxSpec) {
        for folder in &self.writable {
            sandbox_spec.make_writable(folder);
        }
        for name in &self.variables {
            sandbox_spec.add_decoy_variable(name);
        }
        for facility in &self.facilities {
            sandbox_spec.add_facility(facility);
        }
        for program in &self.stand_ins {
            sandbox_spec.add_stand_in(program);
        }
    }
}
