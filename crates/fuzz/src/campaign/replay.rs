//! Looks for a saved finding's flaw again.

use std::sync::Arc;

use toolcanary_report::{Finding, Severity};
use toolcanary_sandbox::SandboxSpec;
use toolcanary_text::printable;

use super::options::Options;
use crate::checks;
use crate::error::Error;
use crate::execute::{Catalog, Executor, Instance, Server};
use crate::input::{Call, Caller};
use crate::triage::{Describer, Proof, Retest, Retested};

/// What a replay found, and what it took.
#[derive(Debug)]
pub struct Replay {
    pub outcome: Replayed,
    /// The inputs that were sent in search of the flaw, the saved one included.
    pub probes: u64,
    pub calls: u64,
}

/// Whether a saved flaw is still there.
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
    sandbox_spec: &Arc<SandboxSpec>,
    proof: &Proof,
    severity: Severity,
    options: &Options,
) -> Result<Replay, Error> {
    let check = checks::find(&proof.check).ok_or_else(|| Error::UnknownCheck(proof.check.clone()))?;
    proof.provide(sandbox_spec);
    let launcher = options.launcher(sandbox_spec);
    launcher.locate_sources();
    let mut server = with_late_tools(launcher.open_and_explore()?, proof)?;
    let missing =
        |catalog: &Catalog| proof.input.calls.iter().filter_map(Call::tool).find(|it| !catalog.has(it));
    server.await_catalog(|catalog| missing(catalog).is_none());
    let catalog = launcher.catalog();
    if let Some(tool) = missing(&catalog) {
        let outcome = Replayed::Unclear(format!("the server no longer has the tool {}", printable(tool)));
        return Ok(Replay { outcome, probes: 0, calls: 0 });
    }
    let is_known = |name: &String| options.users.iter().any(|user| user.name == *name);
    for call in &proof.input.calls {
        if let Caller::User { name } = &call.caller
            && !is_known(name)
        {
            let reason =
                format!("it needs the user {}. Give each user with --user or --user-header", printable(name));
            return Ok(Replay { outcome: Replayed::Unclear(reason), probes: 0, calls: 0 });
        }
    }
    let name = server.clients()[0].server().name.clone();
    let launch = || Ok(Box::new(with_late_tools(launcher.start()?, proof)?) as Box<dyn Instance>);
    let mut retest = Retest::new(check, proof, severity, Box::new(server), &launch, options.call_timeout);
    let outcome = match retest.run(&catalog, launcher.env())? {
        Retested::Shows(shown) => {
            let (input, verdict) = *shown;
            let describer = Describer {
                server: &name,
                catalog: &catalog,
                stand_ins: sandbox_spec.stand_ins(),
                redactor: &launcher.redactor,
            };
            let mut finding = describer.describe(check, &input, verdict, true);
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

fn with_late_tools<'a>(mut server: Server<'a>, proof: &Proof) -> Result<Server<'a>, Error> {
    for (tool, arrival) in &proof.arrivals {
        server.bring_back(tool, arrival)?;
    }
    Ok(server)
}
