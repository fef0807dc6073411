//! Tools that a server lists only after a while, or after some call: finding them, and bringing them back on a
//! server that has just been started.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use toolcanary_protocol::Tool;

use super::Server;
use crate::catalog::{Arrival, Catalog};
use crate::error::Error;
use crate::input::Input;
use crate::observation::Run;

const LIST_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How much later than before a tool may come, and how long one that the user has named is waited for.
const GRACE: Duration = Duration::from_secs(2);
/// A stored age is not trusted beyond this.
const MAX_AGE: Duration = Duration::from_secs(600);
const MAX_INPUTS: usize = 256;
const MAX_INPUTS_OF_A_TOOL: usize = 16;
const MAX_INPUT_BYTES: usize = 2048;

/// What one server has been through, as far as that may decide which tools it has.
#[derive(Default)]
pub(super) struct Progress {
    /// The first few benign inputs of each tool that succeeded.
    inputs: Vec<Arc<Input>>,
    counts: HashMap<String, usize>,
    /// The names in its latest lists.
    listed: HashSet<String>,
    /// The late tools that it did not bring back.
    missing: HashSet<String>,
}

impl Progress {
    pub fn note(&mut self, input: &Arc<Input>, run: &Run) {
        if self.inputs.len() >= MAX_INPUTS || !input.is_benign() || input.is_for_whole() {
            return;
        }
        let count = self.counts.entry(input.call().tool.clone()).or_default();
        if *count < MAX_INPUTS_OF_A_TOOL
            && run.succeeded()
            && is_repeatable(input)
            && self.inputs.iter().all(|known| known.calls != input.calls)
        {
            *count += 1;
            self.inputs.push(input.clone());
        }
    }
}

fn is_repeatable(input: &Input) -> bool {
    !input.is_for_whole()
        && input.procedure.is_none()
        && input.calls.iter().all(|call| call.arguments.to_string().len() <= MAX_INPUT_BYTES)
}

impl Server<'_> {
    /// Lists all that the servers offer now, each with its server's number, and adds what is new to the catalog.
    pub fn list_again(&mut self) -> Vec<(usize, Tool)> {
        let (catalog, mut tools) = (self.launcher.catalog(), Vec::new());
        for server in 0..self.clients.len() {
            for list in catalog.list_again(server, &mut self.clients[server], LIST_TIMEOUT) {
                if catalog.lacks_any_of(server, &list) {
                    let arrival = Arc::new(self.arrival());
                    self.launcher.change_catalog(|catalog| catalog.add_late(server, &list, &arrival));
                }
                tools.extend(list.tools.into_iter().map(|tool| (server, tool)));
            }
        }
        let catalog = self.launcher.catalog();
        let known = tools.iter().filter_map(|(server, tool)| catalog.tool_of(*server, &tool.name));
        self.progress.listed = known.map(|tool| tool.name.clone()).collect();
        tools
    }

    fn arrival(&self) -> Arrival {
        let mut recent: Vec<&Arc<Input>> = self
            .history
            .recent()
            .filter(|it| is_repeatable(it) && !self.progress.inputs.contains(it))
            .collect();
        recent.reverse();
        let after = self.progress.inputs.iter().chain(recent).map(|input| input.as_base()).collect();
        Arrival { age_ms: self.age().as_millis() as u64, after }
    }

    /// Gives a server that has just started a moment to list what `is_complete` asks for.
    pub fn await_catalog(&mut self, is_complete: impl Fn(&Catalog) -> bool) {
        let until = self.age() + GRACE;
        while !is_complete(&self.launcher.catalog()) && self.age() < until && self.pause() {
            self.list_again();
        }
    }

    /// Brings back the late tools that the input calls.
    pub(super) fn prepare_for(&mut self, input: &Input) -> Result<(), Error> {
        let catalog = self.launcher.catalog();
        for call in &input.calls {
            if let Some(arrival) = catalog.arrival_of(&call.tool) {
                self.bring_back(&call.tool, arrival)?;
            }
        }
        Ok(())
    }

    /// Puts the server through what came before the tool was first listed, for as long as it lacks the tool.
    pub fn bring_back(&mut self, tool: &str, arrival: &Arrival) -> Result<(), Error> {
        if self.progress.listed.contains(tool) || self.progress.missing.contains(tool) || self.lists(tool) {
            return Ok(());
        }
        for input in &arrival.after {
            let run = self.run(input, self.launcher.options.call_timeout)?;
            self.progress.note(&Arc::new(input.clone()), &run);
            if self.broken || self.lists(tool) {
                return Ok(());
            }
        }
        let until = Duration::from_millis(arrival.age_ms).min(MAX_AGE).max(self.age()) + GRACE;
        while self.age() < until && self.pause() {
            if self.lists(tool) {
                return Ok(());
            }
        }
        self.progress.missing.insert(tool.to_owned());
        Ok(())
    }

    fn lists(&mut self, tool: &str) -> bool {
        self.list_again();
        self.progress.listed.contains(tool)
    }

    /// Returns whether the run goes on.
    fn pause(&self) -> bool {
        self.launcher.control.wait(POLL_INTERVAL, || false);
        !self.launcher.control.must_stop()
    }
}
