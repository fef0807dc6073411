//! Repeats a saved finding.

use std::sync::Arc;

use toolcanary_report::Finding;
use toolcanary_sandbox::World;
use toolcanary_text::shorten;

use crate::catalog::is_for_whole;
use crate::checks::{CHECKS, Case};
use crate::error::Error;
use crate::launcher::Launcher;
use crate::observation::{Fault, Run};
use crate::options::Options;
use crate::proof::{Proof, describe};

#[derive(Debug)]
pub enum Replayed {
    Shows(Box<Finding>),
    /// The flaw does not show, and the tool still answers as it did.
    Fixed,
    /// The flaw does not show, but that proves nothing, for this reason.
    Unclear(String),
}

pub fn replay(world: &Arc<World>, proof: &Proof, options: &Options) -> Result<Replayed, Error> {
    let check = CHECKS.iter().find(|check| check.info.id == proof.check);
    let check = check.ok_or_else(|| Error::UnknownCheck(proof.check.clone()))?;
    for folder in &proof.writable {
        world.make_writable(folder);
    }
    proof.variables.iter().for_each(|name| _ = world.add_decoy_variable(name));
    proof.stand_ins.iter().for_each(|program| _ = world.add_stand_in(program));
    let launcher = Launcher::new(world, options);
    launcher.locate_sources();
    let (mut server, catalog) = launcher.open()?;
    if let Some(call) =
        proof.input.calls.iter().find(|call| !catalog.has(&call.tool) && !is_for_whole(&call.tool))
    {
        return Ok(Replayed::Unclear(format!("the server no longer has the tool {}", call.tool)));
    }
    let observation = server.observe(&Arc::new(proof.input.clone()), options.call_timeout)?;
    if let Some(verdict) = check.judge(&Case {
        server: &proof.server,
        contract: &proof.contract,
        input: &proof.input,
        observation: &observation,
    }) {
        let mut finding = describe(check, &proof.input, verdict, &server.client().server().name, &launcher);
        finding.confirmed = true;
        return Ok(Replayed::Shows(Box::new(finding)));
    }
    if let Some(fault) = &observation.run.fault {
        return Ok(Replayed::Unclear(format!("the call now fails in another way: {}", fault.describe())));
    }
    if let Some((benign, succeeded)) = &proof.benign {
        let run = server.observe(&Arc::new(benign.clone()), options.call_timeout)?.run;
        if run.fault.is_some() || (*succeeded && !run.succeeded()) {
            return Ok(Replayed::Unclear(format!(
                "a benign call of the tool now fails too: {}",
                failure(&run)
            )));
        }
    }
    Ok(Replayed::Fixed)
}

fn failure(run: &Run) -> String {
    run.fault.as_ref().map_or_else(|| shorten(run.text(), 300), Fault::describe)
}
