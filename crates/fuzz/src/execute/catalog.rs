//! What the servers of a run offer, each thing under a name of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_contract::schema::Schema;
use toolcanary_protocol::{Client, Tool, ToolList};
use toolcanary_sandbox::MARKER_PREFIX;
use toolcanary_text::{printable, shorten};

use crate::error::Error;
use crate::generate::surface::{Derived, Surface};
use crate::input::{Action, Input};

/// Servers declare templates and prompts and then leave the request unanswered, which must not cost a minute.
const OTHER_LISTS_TIMEOUT: Duration = Duration::from_secs(5);
/// Bounds on what a server that lists without end can add.
const MAX_LATE_TOOLS: usize = 1000;
const MAX_GAPS: usize = 100;

/// The tools that can be called, and the server that has each.
#[derive(Clone, Default)]
pub(crate) struct Catalog {
    /// Tools, then resource templates and prompts in the guise of tools, then what was listed later.
    pub tools: Vec<Tool>,
    pub warnings: Vec<String>,
    /// Every reason to think that the servers offer more than `tools`.
    pub gaps: Vec<String>,
    pub surface: Surface,
    /// By its name here, the server that has it and its name there.
    routes: HashMap<String, (usize, String)>,
    /// By its server and its name there, its index in `tools`.
    indices: HashMap<(usize, String), usize>,
    outputs: HashMap<String, Arc<Schema>>,
    /// For each tool that was not in the first list, what came before it.
    arrivals: HashMap<String, Arc<Arrival>>,
    /// The servers and lists that failed at first, and are not asked for again.
    failed: Vec<(usize, &'static str)>,
    /// The input schemas of tools that a server made out of what it was sent. There is no end to those.
    made_to_order: Vec<Value>,
}

/// What a server went through before it listed a tool. It is stored, so its fields may only be added to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Arrival {
    pub age_ms: u64,
    /// Any of these may be what brought the tool.
    pub after: Vec<Input>,
}

/// A list that a server may have beside that of its tools.
type OtherList = (&'static str, fn(&mut Client, Duration) -> Result<ToolList, toolcanary_protocol::Error>);

const OTHER_LISTS: [OtherList; 2] =
    [("resource templates", Client::list_resource_templates), ("prompts", Client::list_prompts)];

impl Catalog {
    pub fn read(clients: &mut [Client], timeout: Duration) -> Result<Self, Error> {
        let mut catalog = Self::default();
        for (server, client) in clients.iter_mut().enumerate() {
            let mut lists = vec![client.list_tools(timeout).map_err(Error::ToolList)?];
            for (what, list) in OTHER_LISTS {
                match list(client, timeout.min(OTHER_LISTS_TIMEOUT)) {
                    Ok(list) => lists.push(list),
                    Err(error) => {
                        catalog.gaps.push(format!("the server's {what} were not listed: {error}"));
                        catalog.failed.push((server, what));
                    }
                }
            }
            for list in lists {
                catalog.gaps.extend(list.gaps().cloned());
                catalog.warnings.extend(list.warnings);
                for tool in list.tools {
                    catalog.add(server, tool);
                }
            }
        }
        Ok(catalog)
    }

    /// Asks a server for its lists once more. It may be busy by now, so a failure only gives a shorter answer.
    pub fn list_again(&self, server: usize, client: &mut Client, timeout: Duration) -> Vec<ToolList> {
        let Ok(tools) = client.list_tools(timeout) else { return Vec::new() };
        let others = OTHER_LISTS.iter().filter(|(what, _)| !self.failed.contains(&(server, what)));
        [tools].into_iter().chain(others.filter_map(|(_, list)| list(client, timeout).ok())).collect()
    }

    /// Whether a later list has anything for [`Self::add_late`].
    pub fn lacks_any_of(&self, server: usize, list: &ToolList) -> bool {
        list.tools.iter().any(|tool| self.is_new(server, tool)) || self.new_gaps(list).next().is_some()
    }

    /// Takes in the tools of a later list that are new, and the definitions that it had to leave out.
    pub fn add_late(&mut self, server: usize, list: &ToolList, arrival: &Arc<Arrival>) {
        let gaps: Vec<String> = self.new_gaps(list).cloned().collect();
        self.gaps.extend(gaps);
        for tool in &list.tools {
            if self.is_new(server, tool) && tool.name.to_lowercase().contains(MARKER_PREFIX) {
                self.made_to_order.push(tool.input_schema.clone());
            }
        }
        for tool in &list.tools {
            if self.is_new(server, tool) {
                let name = self.add(server, tool.clone());
                self.arrivals.insert(name, arrival.clone());
                if self.arrivals.len() == MAX_LATE_TOOLS {
                    self.gaps
                        .push(format!("the server went on adding tools past the limit of {MAX_LATE_TOOLS}"));
                }
            }
        }
    }

    fn is_new(&self, server: usize, tool: &Tool) -> bool {
        self.tool_of(server, &tool.name).is_none()
            && self.arrivals.len() < MAX_LATE_TOOLS
            && !self.made_to_order.contains(&tool.input_schema)
    }

    /// A server that takes what it is sent for a name may list it badly, which hides nothing of its own.
    fn new_gaps<'a>(&'a self, list: &'a ToolList) -> impl Iterator<Item = &'a String> {
        let has_room = self.gaps.len() < MAX_GAPS && self.made_to_order.is_empty();
        list.left_out.iter().filter(move |gap| has_room && !self.gaps.contains(gap))
    }

    /// Returns its name here. One that an earlier server has too gets `@` and its own server's number, and none may
    /// read as another [`Action`] when it is stored.
    pub fn add(&mut self, server: usize, mut tool: Tool) -> String {
        let own_name = tool.name.clone();
        if matches!(Action::from(own_name.clone()), Action::Malformed(_)) {
            tool.name = format!("tool:{own_name}");
        }
        while self.has(&tool.name) || !matches!(Action::from(tool.name.clone()), Action::Tool(_)) {
            tool.name = format!("{}@{}", tool.name, server + 1);
        }
        let name = tool.name.clone();
        self.indices.insert((server, own_name.clone()), self.tools.len());
        self.routes.insert(name.clone(), (server, own_name));
        if let Some(Ok(schema)) = tool.output_schema.as_ref().map(Schema::compile) {
            self.outputs.insert(name.clone(), Arc::new(schema));
        }
        self.tools.push(tool);
        name
    }

    /// Adds a tool of our own making, which is of the first server unless it is a dispatcher's operation.
    pub fn add_derived(&mut self, tool: Tool, derived: Derived) {
        let real = match &derived {
            Derived::Operation { dispatcher } => self.route(dispatcher).cloned(),
            Derived::Resource | Derived::Route(_) => None,
        };
        let name = self.add(0, tool);
        self.routes.extend(real.map(|real| (name.clone(), real)));
        self.surface.derived.insert(name, derived);
    }

    pub fn derived(&self, name: &str) -> Option<&Derived> {
        self.surface.derived.get(name)
    }

    /// `None` for a tool that was in the first list.
    pub fn arrival_of(&self, name: &str) -> Option<&Arc<Arrival>> {
        self.arrivals.get(name)
    }

    /// The tool's output schema, if all of it could be read.
    pub fn output_of(&self, name: &str) -> Option<&Schema> {
        self.outputs.get(name).map(Arc::as_ref).filter(|schema| schema.warning().is_none())
    }

    /// The tool that has this name on that server.
    pub fn tool_of(&self, server: usize, own_name: &str) -> Option<&Tool> {
        self.tools.get(*self.indices.get(&(server, own_name.to_owned()))?)
    }

    pub fn has(&self, name: &str) -> bool {
        self.routes.contains_key(name)
    }

    /// The index of the server that has the tool, and its name there.
    pub fn route(&self, name: &str) -> Option<&(usize, String)> {
        self.routes.get(name)
    }

    pub fn require<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<(), Error> {
        let Some(name) = names.into_iter().find(|name| !self.has(name)) else { return Ok(()) };
        let known = self.tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ");
        let known = if known.is_empty() { "none".into() } else { printable(&shorten(&known, 2000)) };
        Err(Error::UnknownTool { name: name.to_owned(), known })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_that_is_named_like_a_test_of_the_server_is_still_a_tool() {
        let mut catalog = Catalog::default();
        for own_name in ["protocol:version", "server:start-up", "add", "add"] {
            let name = catalog.add(0, Tool::parse(serde_json::json!({"name": own_name})).unwrap());
            assert_eq!(Action::from(name.clone()), Action::Tool(name.clone()));
            assert_eq!(catalog.route(&name), Some(&(0, own_name.to_owned())));
        }
    }
}
