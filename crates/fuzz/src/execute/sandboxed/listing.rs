//! Asks a running server for its tools again, and waits for those that come late.

use std::sync::Arc;
use std::time::Duration;

use toolcanary_protocol::Tool;

use super::server::Server;
use crate::error::Error;
use crate::execute::catalog::{Arrival, Catalog};
use crate::execute::executor::{Executor, Instance};
use crate::observation::{Measurement, Watch};

const LIST_TIMEOUT: Duration = Duration::from_secs(2);
const LIST_INTERVAL: Duration = Duration::from_millis(100);
/// How much later than before a tool may come, and how long one that the user has named is waited for.
const LATE_TOOL_GRACE: Duration = Duration::from_secs(2);
/// A stored age is not trusted beyond this.
const MAX_AGE: Duration = Duration::from_secs(600);

impl Server<'_> {
    pub(super) fn compare_tools(&mut self) -> Measurement {
        let catalog = self.launcher.catalog();
        let mut changed = Vec::new();
        for (server, tool) in self.list_again() {
            let is_a_tool = !tool.is_prompt() && !tool.is_resource();
            let first = catalog.tool_of(server, &tool.name);
            if let Some(first) = first.filter(|first| is_a_tool && first.raw != tool.raw) {
                changed.push((first.clone(), tool));
            }
        }
        self.session.take_notifications();
        Measurement::Tools { changed, was_announced: self.session.announcements > 0 }
    }

    /// Lists all that the servers offer now, each with its server's index, and adds what is new to the catalog.
    fn list_again(&mut self) -> Vec<(usize, Tool)> {
        let catalog = self.launcher.catalog();
        let mut tools = Vec::new();
        for (server, client) in self.session.links.clients.iter_mut().enumerate() {
            for list in catalog.list_again(server, client, LIST_TIMEOUT) {
                if catalog.lacks_any_of(server, &list) {
                    let arrival = Arc::new(self.late_tools.arrival(&self.history, self.born.elapsed()));
                    self.launcher.change_catalog(|catalog| catalog.add_late(server, &list, &arrival));
                }
                tools.extend(list.tools.into_iter().map(|tool| (server, tool)));
            }
        }
        let catalog = self.launcher.catalog();
        let known = tools.iter().filter_map(|(server, it)| catalog.tool_of(*server, &it.name));
        self.late_tools.listed = known.map(|tool| tool.name.clone()).collect();
        tools
    }

    /// Gives a server that has just started a moment to list what `is_complete` asks for.
    pub fn await_catalog(&mut self, is_complete: impl Fn(&Catalog) -> bool) {
        let until = self.age() + LATE_TOOL_GRACE;
        while !is_complete(&self.launcher.catalog()) && self.age() < until && self.pause() {
            self.list_again();
        }
    }

    /// Puts the server through what came before the tool was first listed, for as long as it lacks the tool.
    pub fn bring_back(&mut self, tool: &str, arrival: &Arrival) -> Result<(), Error> {
        let is_settled = self.late_tools.listed.contains(tool) || self.late_tools.missing.contains(tool);
        if is_settled || self.lists(tool) {
            return Ok(());
        }
        for input in &arrival.after {
            let run = self.run(input, Watch::plain(self.launcher.options.call_timeout))?;
            self.late_tools.note(&Arc::new(input.clone()), &run);
            if self.session.is_broken || self.lists(tool) {
                return Ok(());
            }
        }
        let until = Duration::from_millis(arrival.age_ms).min(MAX_AGE).max(self.age()) + LATE_TOOL_GRACE;
        while self.age() < until && self.pause() {
            if self.lists(tool) {
                return Ok(());
            }
        }
        self.late_tools.missing.insert(tool.to_owned());
        Ok(())
    }

    fn lists(&mut self, tool: &str) -> bool {
        self.list_again();
        self.late_tools.listed.contains(tool)
    }

    /// Waits before the next listing. Returns whether the run goes on.
    fn pause(&self) -> bool {
        self.launcher.control.sleep(LIST_INTERVAL);
        !self.launcher.control.must_stop()
    }
}
