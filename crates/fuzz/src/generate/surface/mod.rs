//! What a server offers beside what it lists as tools: a dispatcher's operations, the parts of its resources' URIs,
//! and over HTTP its headers and its other routes. All but the headers are tested in the guise of tools.

pub(crate) mod announced;
pub(crate) mod operations;
pub(crate) mod resources;
mod routes;
pub(crate) mod source;

use std::collections::BTreeMap;

use toolcanary_text::secrets::{Naming, naming};

pub(crate) use self::routes::HttpRoute;

/// All that was found of one server.
#[derive(Clone, Default)]
pub(crate) struct Surface {
    /// The headers that it reads, in lower case.
    pub headers: Vec<String>,
    /// The other paths at which it may speak MCP.
    pub endpoints: Vec<String>,
    /// By its name in the catalog, each tool that the server did not list.
    pub derived: BTreeMap<String, Derived>,
}

/// What a tool of our own making stands for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Derived {
    Operation { dispatcher: String },
    Resource,
    Route(HttpRoute),
}

impl Surface {
    /// The name of the tool that a call really goes to.
    pub fn real_name<'a>(&'a self, name: &'a str) -> &'a str {
        match self.derived.get(name) {
            Some(Derived::Operation { dispatcher }) => dispatcher,
            _ => name,
        }
    }
}

pub(crate) fn is_a_credential(header: &str) -> bool {
    naming(header) != Naming::Ordinary
        || ["authorization", "cookie"].iter().any(|it| header.eq_ignore_ascii_case(it))
}
