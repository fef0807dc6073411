//! What the servers of a run offer, each thing under a name of its own.

use std::collections::HashMap;
use std::time::Duration;

use toolcanary_contract::schema::Schema;
use toolcanary_protocol::{Client, Tool};
use toolcanary_text::shorten;

use crate::error::Error;

/// Starts the name of a call that stands for one malformed message.
pub(crate) const ODD_MESSAGE: &str = "protocol:";

/// These stand for a look at what the server did while starting, at its tools, and at whom it answers.
pub(crate) const START_UP: &str = "server:start-up";
pub(crate) const TOOL_LIST: &str = "server:tool-list";
pub(crate) const FOREIGN_ORIGIN: &str = "server:foreign-origin";

pub(crate) fn is_for_whole(name: &str) -> bool {
    name.starts_with(ODD_MESSAGE) || [START_UP, TOOL_LIST, FOREIGN_ORIGIN].contains(&name)
}

#[derive(Default)]
pub(crate) struct Catalog {
    /// Tools, then resource templates and prompts in the guise of tools.
    pub tools: Vec<Tool>,
    pub warnings: Vec<String>,
    /// By its name here, the server that has it and its name there.
    routes: HashMap<String, (usize, String)>,
    outputs: HashMap<String, Schema>,
}

impl Catalog {
    /// A name that an earlier server has too gets `@` and its own server's number.
    pub fn read(clients: &mut [Client], timeout: Duration) -> Result<Self, Error> {
        let mut catalog = Self::default();
        for (server, client) in clients.iter_mut().enumerate() {
            let mut lists = vec![client.list_tools(timeout).map_err(Error::ToolList)?];
            // Servers declare these and then leave the request unanswered, which must not cost a minute.
            let patience = timeout.min(Duration::from_secs(5));
            let others = [
                ("resource templates", client.list_resource_templates(patience)),
                ("prompts", client.list_prompts(patience)),
            ];
            for (what, list) in others {
                match list {
                    Ok(list) => lists.push(list),
                    Err(error) => {
                        catalog.warnings.push(format!("The server's {what} were not tested: {error}"))
                    }
                }
            }
            for list in lists {
                catalog.warnings.extend(list.warnings);
                list.tools.into_iter().for_each(|tool| catalog.add(server, tool));
            }
        }
        Ok(catalog)
    }

    fn add(&mut self, server: usize, mut tool: Tool) {
        let own_name = tool.name.clone();
        while self.has(&tool.name) || is_for_whole(&tool.name) {
            tool.name = format!("{}@{}", tool.name, server + 1);
        }
        self.routes.insert(tool.name.clone(), (server, own_name));
        if let Some(Ok(schema)) = tool.output_schema.as_ref().map(Schema::compile) {
            self.outputs.insert(tool.name.clone(), schema);
        }
        self.tools.push(tool);
    }

    /// The tool's output schema, if all of it could be read.
    pub fn output_of(&self, name: &str) -> Option<&Schema> {
        self.outputs.get(name).filter(|schema| schema.warning().is_none())
    }

    /// The tool that has this name on that server.
    pub fn tool_of(&self, server: usize, own_name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| self.route(&tool.name) == Some((server, own_name)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.routes.contains_key(name)
    }

    pub fn route(&self, name: &str) -> Option<(usize, &str)> {
        self.routes.get(name).map(|(server, own_name)| (*server, own_name.as_str()))
    }

    pub fn require<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<(), Error> {
        let Some(name) = names.into_iter().find(|name| !self.has(name)) else { return Ok(()) };
        let known = self.tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ");
        let known = if known.is_empty() { "none".into() } else { shorten(&known, 2000) };
        Err(Error::UnknownTool { name: name.clone(), known })
    }
}
