//! Looks for a saved finding's flaw again.

use std::sync::Arc;

use toolcanary_report::{Finding, Severity};
use toolcanary_sandbox::World;
use toolcanary_text::printable;

use crate::catalog::{Catalog, is_for_whole};
use crate::checks::CHECKS;
use crate::error::Error;
use crate::launcher::Launcher;
use crate::options::Options;
use crate::proof::{Proof, describe};
use crate::search::{Retest, Retested};

/// What a replay found, and what it took.
#[derive(Debug)]
#[non_exhaustive]
pub struct Replay {
    pub outcome: Replayed,
    /// The inputs that were sent in search of the flaw, the saved one included.
    pub probes: u64,
    pub calls: u64,
}

#[derive(Debug)]
pub enum Replayed {
    Shows(Box<Finding>),
    /// None of the check's probes shows the flaw, and the tool still works.
    Fixed,
    /// The flaw does not show, but that proves nothing, for this reason.
    Unclear(String),
}

/// `severity` is that of the saved finding.
pub fn replay(
    world: &Arc<World>,
    proof: &Proof,
    severity: Severity,
    options: &Options,
) -> Result<Replay, Error> {
    let check = CHECKS.iter().find(|check| check.info.id == proof.check);
    let check = check.ok_or_else(|| Error::UnknownCheck(proof.check.clone()))?;
    for folder in &proof.writable {
        world.make_writable(folder);
    }
    proof.variables.iter().for_each(|name| _ = world.add_decoy_variable(name));
    proof.stand_ins.iter().for_each(|program| _ = world.add_stand_in(program));
    let launcher = Launcher::new(world, options);
    launcher.locate_sources();
    let mut server = launcher.open()?;
    for (tool, arrival) in &proof.arrivals {
        server.bring_back(tool, arrival)?;
    }
    let missing = |catalog: &Catalog| {
        proof.input.calls.iter().find(|call| !catalog.has(&call.tool) && !is_for_whole(&call.tool))
    };
    server.await_catalog(|catalog| missing(catalog).is_none());
    if let Some(call) = missing(&launcher.catalog()) {
        let outcome =
            Replayed::Unclear(format!("the server no longer has the tool {}", printable(&call.tool)));
        return Ok(Replay { outcome, probes: 0, calls: 0 });
    }
    let name = server.client().server().name.clone();
    let mut retest = Retest::new(&launcher, server, check, proof, severity);
    let outcome = match retest.run()? {
        Retested::Shows(shown) => {
            let (input, verdict) = *shown;
            let mut finding = describe(check, &input, verdict, &name, &launcher);
            finding.confirmed = true;
            if input != proof.input {
                finding.notes.push("The saved input no longer shows the flaw, but this one does.".to_owned());
            }
            Replayed::Shows(Box::new(finding))
        }
        Retested::Gone => Replayed::Fixed,
        Retested::Unclear(reason) => Replayed::Unclear(reason),
    };
    Ok(Replay { outcome, probes: retest.probes, calls: retest.calls })
}
