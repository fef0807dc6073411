//! The servers in a client's config. Nothing in one is expanded here: a URL could send a variable away.

mod connection;
mod variables;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value};

pub use self::connection::Connection;
pub(crate) use self::connection::program_name;
pub use self::variables::Variables;
use crate::document::{Document, LONGEST_POINTER, Problem, join};
use crate::server::Server;

const TABLES: &[&str] = &["/mcpServers", "/servers", "/mcp_servers", "/context_servers", "/mcp/servers"];

/// The pointer of each table of servers in it, with the project that it is for.
fn tables(root: &Value) -> Vec<(String, &str)> {
    let projects = root["projects"].as_object().into_iter().flat_map(Map::keys);
    let of_projects = projects.map(|project| (join("/projects", project) + "/mcpServers", project.as_str()));
    let all = TABLES.iter().map(|pointer| ((*pointer).to_owned(), "")).chain(of_projects);
    all.filter(|(pointer, _)| root.pointer(pointer).is_some_and(|table| !table.is_null())).collect()
}

/// `servers` is a word that other files use too.
pub(crate) fn is_config(root: &Value) -> bool {
    let has_entry = |pointer: &str| {
        root.pointer(pointer).and_then(Value::as_object).is_some_and(|table| {
            table.values().any(|it| it.get("command").or(it.get("url").and(it.get("type"))).is_some())
        })
    };
    tables(root).iter().any(|(pointer, _)| pointer != "/servers" || has_entry(pointer))
}

/// One bad entry does not lose the rest.
pub(crate) fn read(file: &Path, document: &Document) -> Vec<Result<Server, Problem>> {
    let mut servers = Vec::new();
    for (table, project) in tables(&document.root) {
        let problem =
            |pointer: &str, message: String| Problem::new(file, Some(document.line_of(pointer)), message);
        let Some(entries) = document.root.pointer(&table).and_then(Value::as_object) else {
            servers.push(Err(problem(&table, "this should be a table of servers by name".to_owned())));
            continue;
        };
        if table.len() > LONGEST_POINTER {
            servers
                .push(Err(problem(&table, format!("this project's path is over {LONGEST_POINTER} bytes"))));
            continue;
        }
        for (name, entry) in entries {
            let pointer = join(&table, name);
            if name.len() > LONGEST_POINTER {
                servers.push(Err(problem(
                    &pointer,
                    format!("this server's name is over {LONGEST_POINTER} bytes"),
                )));
                continue;
            }
            let connection = connection(entry, &|key| document.line_of(&format!("{pointer}/{key}")));
            servers.push(match connection {
                // Zed's extensions bring their own command.
                Err(_)
                    if table == "/context_servers"
                        && entry.get("command").is_none()
                        && entry.get("settings").or(entry.get("source")).is_some() =>
                {
                    Ok(Server {
                        name: name.clone(),
                        file: file.to_owned(),
                        line: document.line_of(&pointer),
                        entry: pointer.clone(),
                        connection: Some(Connection::default()),
                        ..Server::default()
                    })
                }
                Err((key, fault)) => {
                    Err(problem(&format!("{pointer}/{key}"), format!("the server {name:?} {fault}")))
                }
                Ok(connection) => Ok(Server {
                    name: name.clone(),
                    file: file.to_owned(),
                    line: document.line_of(&pointer),
                    entry: pointer.clone(),
                    connection: Some(Connection {
                        project: Some(project.into()).filter(|_| !project.is_empty()),
                        ..connection
                    }),
                    is_disabled: entry["disabled"] == true || entry["enabled"] == false,
                    ..Server::default()
                }),
            });
        }
    }
    servers
}

/// An error is the key at fault, and what is wrong.
fn connection(entry: &Value, line_of: &dyn Fn(&str) -> usize) -> Result<Connection, (&'static str, String)> {
    // Zed once kept these inside `command`.
    let (launch, program, prefix) = if entry["command"].is_object() {
        (&entry["command"], "path", "command/")
    } else {
        (entry, "command", "")
    };
    let scalar = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    };
    let list = |owner: &Value, key: &'static str| match &owner[key] {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => items
            .iter()
            .map(scalar)
            .collect::<Option<_>>()
            .ok_or((key, format!("has something other than text in `{key}`"))),
        _ => Err((key, format!("needs a list for `{key}`"))),
    };
    let mut connection = Connection::default();
    let mut table = |owner: &Value, prefix: &str, key: &'static str| match &owner[key] {
        Value::Null => Ok(BTreeMap::new()),
        Value::Object(fields) => {
            connection.lines.extend(
                fields.keys().map(|name| (name.clone(), line_of(&join(&format!("{prefix}{key}"), name)))),
            );
            Ok(fields.iter().filter_map(|(name, value)| Some((name.clone(), scalar(value)?))).collect())
        }
        _ => Err((key, format!("needs a table for `{key}`"))),
    };
    let (env, mut headers) = (table(launch, prefix, "env")?, table(entry, "", "headers")?);
    headers.extend(table(entry, "", "http_headers")?);
    headers.extend(entry["bearer_token"].as_str().map(|token| ("bearer_token".to_owned(), token.to_owned())));
    (connection.env, connection.headers) = (env, headers);
    connection.passed_on = entry["env_vars"].as_array().into_iter().flatten().filter_map(scalar).collect();
    connection.folder = entry["cwd"].as_str().map(str::to_owned);
    connection.env_file = entry["envFile"].as_str().map(str::to_owned);
    connection.url = ["url", "serverUrl", "httpUrl"]
        .iter()
        .find_map(|key| entry[key].as_str())
        .filter(|it| !it.trim().is_empty())
        .map(|it| it.trim().to_owned());
    connection.is_sse = entry["type"] == "sse"
        || entry["transport"] == "sse"
        || entry["type"].is_null() && entry["url"].as_str().is_some_and(|url| url.ends_with("/sse"));
    connection.command = match &launch[program] {
        Value::String(line) => [command_words(line), list(launch, "args")?].concat(),
        Value::Array(_) => [list(launch, "command")?, list(launch, "args")?].concat(),
        Value::Null => Vec::new(),
        _ => return Err(("command", "needs text for `command`".to_owned())),
    };
    match connection.command.first() {
        None if connection.url.is_none() => Err(("command", "has neither a command nor a URL".to_owned())),
        _ => Ok(connection),
    }
}

/// The words of a config's `command`. People write a whole command line there, and also paths with spaces in them.
pub fn command_words(line: &str) -> Vec<String> {
    let line = line.trim();
    let first = line.split(' ').next().unwrap_or_default();
    let is_path = first.contains(['/', '\\']) && !first.starts_with(['"', '\'']);
    let is_one_path = is_path
        && !line.contains(" -")
        && !line.contains(" /")
        && !line.contains(" .")
        && line
            .split(' ')
            .next_back()
            .is_some_and(|last| last.contains(['/', '\\']) && !last.starts_with('@'))
        && !Path::new(first).is_file();
    match () {
        () if line.is_empty() => Vec::new(),
        () if is_one_path => vec![line.to_owned()],
        () => shlex::split(&line.replace('\\', "\\\\"))
            .unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect()),
    }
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
        let (long, entry) = ("k".repeat(LONGEST_POINTER + 1), serde_json::json!({"command": "a"}));
        let config = serde_json::json!({
            "mcpServers": {&long: entry, "b": entry},
            "projects": {&long: {"mcpServers": {"c": entry}}},
        });
        let file = Path::new("mcp.json");
        let servers = read(file, &Document::parse(file, &config.to_string()).unwrap());
        assert_eq!(servers.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, true, false]);
    }
}
