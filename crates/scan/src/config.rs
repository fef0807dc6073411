//! The servers in a client's config. Nothing in one is expanded here: a URL could send a variable away.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use toolcanary_text::clients::{CLIENTS, start_of};

use crate::connection::{Connection, command_words};
use crate::document::{Document, FileProblem, MAX_POINTER, Syntax, join, text_of};
use crate::server::Server;
use crate::variables::root_of;
use crate::walk::real_path;

/// Other files have these keys too, for other things.
const COMMON_TABLES: &[&str] = &["/servers", "/mcp", "/extensions"];
/// Where a bundle for Claude Desktop has its one server.
const BUNDLED: &str = "/server/mcp_config";

/// Whether it says how to reach a server.
fn is_entry(entry: &Value) -> bool {
    let has = |key: &str| !entry[key].is_null();
    has("command") || has("cmd") || (has("url") || has("uri")) && has("type")
}

/// The pointer of each table of servers in it, with the project that it is for.
fn tables<'a>(file: &Path, root: &'a Value) -> Vec<(String, &'a str)> {
    let projects = root["projects"].as_object().into_iter().flat_map(Map::keys);
    let of_projects = projects.map(|project| (join("/projects", project) + "/mcpServers", project.as_str()));
    let known = [&"/mcpServers"].into_iter().chain(CLIENTS.iter().flat_map(|client| client.tables));
    let mut all: Vec<_> = known.map(|pointer| ((*pointer).to_owned(), "")).chain(of_projects).collect();
    all.retain(|(pointer, _)| match root.pointer(pointer) {
        None | Some(Value::Null) => false,
        Some(table) if pointer == "/mcp" => table.is_object(),
        Some(table) if pointer == "/extensions" => table.is_object() && Syntax::of(file) == Syntax::Yaml,
        // A plugin's manifest may give the paths of its configs instead.
        Some(table) => table.is_object() || !is_manifest(file),
    });
    // A plugin's config may be nothing but the table.
    let is_bare = file.file_stem().is_some_and(|name| name.to_string_lossy().contains("mcp"))
        && root
            .as_object()
            .is_some_and(|table| table.values().any(|it| is_entry(it) || it["url"].is_string()));
    if all.is_empty() && is_bare {
        all.push((String::new(), ""));
    }
    all
}

/// Whether a document is a config.
pub(crate) fn is_config(file: &Path, root: &Value) -> bool {
    let has_entry = |pointer: &str| {
        root.pointer(pointer).and_then(Value::as_object).is_some_and(|table| table.values().any(is_entry))
    };
    let is_sure =
        |(pointer, _): &(String, _)| !COMMON_TABLES.contains(&pointer.as_str()) || has_entry(pointer);
    tables(file, root).iter().any(is_sure) || root.pointer(BUNDLED).is_some()
}

pub(crate) fn is_manifest(file: &Path) -> bool {
    start_of("./.*-plugin/plugin.json", file).is_some()
}

/// The configs within its own folder that a plugin's manifest names.
pub(crate) fn named_by_manifest(file: &Path) -> Vec<PathBuf> {
    let manifest = is_manifest(file).then(|| text_of(file).and_then(|text| Document::parse(file, &text)));
    let Some(Ok(Document { root, .. })) = manifest else { return Vec::new() };
    let named = &root["mcpServers"];
    let paths = named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice).iter();
    let plugin = root_of(file);
    let paths =
        paths.filter_map(Value::as_str).map(|path| plugin.join(path).components().collect::<PathBuf>());
    let is_inside = |path: &PathBuf| path.is_file() && real_path(path).starts_with(real_path(plugin));
    paths.filter(|path| path.extension().is_some_and(|it| it == "json") && is_inside(path)).collect()
}

/// The name and the pointer of each entry in a table. `None` if it is no table.
fn entries_in(table: &Value, at: &str, file: &Path) -> Option<Vec<(String, String)>> {
    match table {
        Value::Object(entries) => {
            // These two hold other settings too, and the client's own extensions.
            let is_mixed = at == "/mcp" || at == "/extensions";
            let servers = entries.iter().filter(|(_, entry)| !is_mixed || is_entry(entry));
            Some(servers.map(|(name, _)| (name.clone(), join(at, name))).collect())
        }
        Value::Array(entries) if Syntax::of(file) == Syntax::Yaml => {
            let name = |entry: &Value| {
                entry["name"].as_str().or(entry["uses"].as_str()).unwrap_or("server").to_owned()
            };
            Some(
                entries
                    .iter()
                    .enumerate()
                    .map(|(index, entry)| (name(entry), format!("{at}/{index}")))
                    .collect(),
            )
        }
        _ => None,
    }
}

/// The servers of a config, and the entries that cannot be read. One bad entry does not lose the rest.
pub(crate) fn read(file: &Path, document: &Document) -> (Vec<Server>, Vec<FileProblem>) {
    let root = &document.root;
    let mut problems = Vec::new();
    let mut complain = |pointer: &str, message: &str| {
        problems.push(FileProblem::at(file, document.line_of(pointer), message));
    };
    let mut entries = Vec::new();
    for (table, project) in tables(file, root) {
        if table.len() > MAX_POINTER {
            complain(&table, &format!("this project's path is over {MAX_POINTER} bytes"));
        } else if let Some(own) = root.pointer(&table).and_then(|it| entries_in(it, &table, file)) {
            entries.extend(own.into_iter().map(|(name, pointer)| (name, pointer, project)));
        } else {
            complain(&table, "this should be a table of servers by name");
        }
    }
    if root.pointer(BUNDLED).is_some() {
        entries.push((root["name"].as_str().unwrap_or("server").to_owned(), BUNDLED.to_owned(), ""));
    }
    let mut servers = Vec::new();
    for (name, pointer, project) in entries {
        if name.len() > MAX_POINTER {
            complain(&pointer, &format!("this server's name is over {MAX_POINTER} bytes"));
            continue;
        }
        let entry = root.pointer(&pointer).unwrap_or(&Value::Null);
        // Zed's extensions and Continue's shared blocks bring their own command.
        let is_extension = entry.get("uses").is_some()
            || pointer.starts_with("/context_servers/")
                && entry.get("command").is_none()
                && entry.get("settings").or(entry.get("source")).is_some();
        let mut server = Server::in_file(&name, file, document.line_of(&pointer));
        // Cline may keep all of the connection under this key.
        let inner =
            if entry["transport"].is_object() { format!("{pointer}/transport") } else { pointer.clone() };
        match connection(root.pointer(&inner).unwrap_or(entry), &|key| {
            document.line_of(&format!("{inner}/{key}"))
        }) {
            Ok(connection) => {
                let project = if project.is_empty() { None } else { Some(project.into()) };
                server.connection = Some(Connection { project, ..connection });
                server.is_disabled = entry["disabled"] == true || entry["enabled"] == false;
            }
            Err(_) if is_extension => server.connection = Some(Connection::default()),
            Err((key, fault)) => {
                complain(&format!("{inner}/{key}"), &format!("the server {name:?} {fault}"));
                continue;
            }
        }
        servers.push(Server { entry: pointer, ..server });
    }
    (servers, problems)
}

/// Reads one entry. An error is the key at fault, and what is wrong with it.
fn connection(entry: &Value, line_of: &dyn Fn(&str) -> usize) -> Result<Connection, (&'static str, String)> {
    // Zed once kept these inside `command`.
    let is_nested = entry["command"].is_object();
    let program = if entry["command"].is_null() { "cmd" } else { "command" };
    let (launch, program, prefix) =
        if is_nested { (&entry["command"], "path", "command/") } else { (entry, program, "") };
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
    connection.env.extend(table(entry, "", "environment")?);
    connection.env.extend(table(entry, "", "envs")?);
    connection.headers = table(entry, "", "headers")?;
    connection.headers.extend(table(entry, "", "http_headers")?);
    connection.headers.extend(table(&entry["requestOptions"], "requestOptions/", "headers")?);
    for key in ["bearer_token", "apiKey"] {
        connection.headers.extend(entry[key].as_str().map(|token| (key.to_owned(), token.to_owned())));
    }
    let passed_on = ["env_vars", "env_keys"].into_iter().filter_map(|key| entry[key].as_array());
    connection.passed_on = passed_on.flatten().filter_map(scalar).collect();
    connection.folder = entry["cwd"].as_str().map(str::to_owned);
    connection.env_file = entry["envFile"].as_str().map(str::to_owned);
    let url = ["url", "serverUrl", "httpUrl", "uri"].iter().find_map(|key| entry[key].as_str());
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
