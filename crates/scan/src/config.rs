//! The servers in a client's config. Nothing in one is expanded here: a URL could send a variable away.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value};

use crate::connection::{Connection, command_words};
use crate::document::{Document, FileProblem, MAX_POINTER, join};
use crate::server::Server;

/// Where the clients keep their tables of servers.
const TABLES: &[&str] = &["/mcpServers", "/servers", "/mcp_servers", "/context_servers", "/mcp/servers"];

/// The pointer of each table of servers in it, with the project that it is for.
fn tables(root: &Value) -> Vec<(String, &str)> {
    let projects = root["projects"].as_object().into_iter().flat_map(Map::keys);
    let of_projects = projects.map(|project| (join("/projects", project) + "/mcpServers", project.as_str()));
    let all = TABLES.iter().map(|pointer| ((*pointer).to_owned(), "")).chain(of_projects);
    all.filter(|(pointer, _)| root.pointer(pointer).is_some_and(|table| !table.is_null())).collect()
}

/// Whether a document is a config. Other files have `servers` too, so that table must hold a launch entry.
pub(crate) fn is_config(root: &Value) -> bool {
    let has_entry = |pointer: &str| {
        root.pointer(pointer).and_then(Value::as_object).is_some_and(|table| {
            table.values().any(|it| it.get("command").or(it.get("url").and(it.get("type"))).is_some())
        })
    };
    tables(root).iter().any(|(pointer, _)| pointer != "/servers" || has_entry(pointer))
}

/// The servers of a config, and the entries that cannot be read. One bad entry does not lose the rest.
pub(crate) fn read(file: &Path, document: &Document) -> (Vec<Server>, Vec<FileProblem>) {
    let mut servers = Vec::new();
    let mut problems = Vec::new();
    let mut complain = |pointer: &str, message: &str| {
        problems.push(FileProblem::at(file, document.line_of(pointer), message));
    };
    for (table, project) in tables(&document.root) {
        let Some(entries) = document.root.pointer(&table).and_then(Value::as_object) else {
            complain(&table, "this should be a table of servers by name");
            continue;
        };
        if table.len() > MAX_POINTER {
            complain(&table, &format!("this project's path is over {MAX_POINTER} bytes"));
            continue;
        }
        for (name, entry) in entries {
            let pointer = join(&table, name);
            if name.len() > MAX_POINTER {
                complain(&pointer, &format!("this server's name is over {MAX_POINTER} bytes"));
                continue;
            }
            // Zed's extensions bring their own command.
            let is_extension = table == "/context_servers"
                && entry.get("command").is_none()
                && entry.get("settings").or(entry.get("source")).is_some();
            let mut server = Server::in_file(name, file, document.line_of(&pointer));
            match connection(entry, &|key| document.line_of(&format!("{pointer}/{key}"))) {
                Ok(connection) => {
                    let project = if project.is_empty() { None } else { Some(project.into()) };
                    server.connection = Some(Connection { project, ..connection });
                    server.is_disabled = entry["disabled"] == true || entry["enabled"] == false;
                }
                Err(_) if is_extension => server.connection = Some(Connection::default()),
                Err((key, fault)) => {
                    complain(&format!("{pointer}/{key}"), &format!("the server {name:?} {fault}"));
                    continue;
                }
            }
            servers.push(Server { entry: pointer, ..server });
        }
    }
    (servers, problems)
}

/// Reads one entry. An error is the key at fault, and what is wrong with it.
fn connection(entry: &Value, line_of: &dyn Fn(&str) -> usize) -> Result<Connection, (&'static str, String)> {
    // Zed once kept these inside `command`.
    let is_nested = entry["command"].is_object();
    let (launch, program, prefix) =
        if is_nested { (&entry["command"], "path", "command/") } else { (entry, "command", "") };
    let scalar = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    };
    let list = |owner: &Value, key: &'static str| match &owner[key] {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => {
            let texts: Option<_> = items.iter().map(scalar).collect();
            texts.ok_or((key, format!("has something other than text in `{key}`")))
        }
        _ => Err((key, format!("needs a list for `{key}`"))),
    };
    let mut connection = Connection::default();
    let mut table = |owner: &Value, prefix: &str, key: &'static str| match &owner[key] {
        Value::Null => Ok(BTreeMap::new()),
        Value::Object(fields) => {
            for name in fields.keys() {
                connection.lines.insert(name.clone(), line_of(&join(&format!("{prefix}{key}"), name)));
            }
            Ok(fields.iter().filter_map(|(name, value)| Some((name.clone(), scalar(value)?))).collect())
        }
        _ => Err((key, format!("needs a table for `{key}`"))),
    };
    connection.env = table(launch, prefix, "env")?;
    connection.headers = table(entry, "", "headers")?;
    connection.headers.extend(table(entry, "", "http_headers")?);
    if let Some(token) = entry["bearer_token"].as_str() {
        connection.headers.insert("bearer_token".to_owned(), token.to_owned());
    }
    connection.passed_on = entry["env_vars"].as_array().into_iter().flatten().filter_map(scalar).collect();
    connection.folder = entry["cwd"].as_str().map(str::to_owned);
    connection.env_file = entry["envFile"].as_str().map(str::to_owned);
    let url = ["url", "serverUrl", "httpUrl"].iter().find_map(|key| entry[key].as_str());
    connection.url = url.map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
    connection.is_sse = entry["type"] == "sse"
        || entry["transport"] == "sse"
        || entry["type"].is_null() && entry["url"].as_str().is_some_and(|url| url.ends_with("/sse"));
    connection.command = match &launch[program] {
        Value::String(line) => [command_words(line), list(launch, "args")?].concat(),
        Value::Array(_) => [list(launch, "command")?, list(launch, "args")?].concat(),
        Value::Null => Vec::new(),
        _ => return Err(("command", "needs text for `command`".to_owned())),
    };
    if connection.command.is_empty() && connection.url.is_none() {
        return Err(("command", "has neither a command nor a URL".to_owned()));
    }
    Ok(connection)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_may_be_a_line_or_a_path_with_spaces() {
        assert_eq!(command_words("npx -y 'my server'"), ["npx", "-y", "my server"]);
        assert_eq!(command_words("/opt/none/node server.js"), ["/opt/none/node", "server.js"]);
        assert_eq!(command_words(r"C:\Program Files\nodejs\node.exe"), [r"C:\Program Files\nodejs\node.exe"]);
        assert_eq!(
            command_words("/Applications/My App.app/bin/serve"),
            ["/Applications/My App.app/bin/serve"]
        );
    }

    #[test]
    fn a_huge_name_or_project_is_a_problem_and_the_rest_is_read() {
        let long = "k".repeat(MAX_POINTER + 1);
        let entry = serde_json::json!({"command": "a"});
        let config = serde_json::json!({
            "mcpServers": {&long: entry, "b": entry},
            "projects": {&long: {"mcpServers": {"c": entry}}},
        });
        let file = Path::new("mcp.json");
        let (servers, problems) = read(file, &Document::parse(file, &config.to_string()).unwrap());
        assert_eq!((servers.len(), servers[0].name.as_str(), problems.len()), (1, "b", 2));
    }
}
