//! Adds to the catalog what a server offers without listing it as a tool.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolcanary_protocol::Tool;
use walkdir::WalkDir;

use super::connect::PATHS;
use super::launcher::Launcher;
use super::server::Server;
use crate::error::Error;
use crate::execute::catalog::Catalog;
use crate::execute::executor::Executor;
use crate::generate::surface::operations::{Dispatcher, most_promising};
use crate::generate::surface::{Derived, HttpRoute, announced, resources, source};
use crate::input::Caller;

const TIMEOUT: Duration = Duration::from_secs(3);
/// For all the calls that describe a dispatcher's operations.
const MAX_TIME: Duration = Duration::from_secs(60);
const MAX_RESOURCE_SHAPES: usize = 4;
const MAX_HEADERS: usize = 12;
const MAX_ROUTES: usize = 32;
const MAX_TRIED_ROUTES: usize = 200;
const MAX_SOURCE_BYTES: u64 = 16 << 20;

pub(super) fn add_resources(server: &mut Server, catalog: &mut Catalog) {
    let listed = server.clients()[0].list_resources(TIMEOUT).map(|list| list.entries).unwrap_or_default();
    let (templates, mut added) = (catalog.tools.len(), 0);
    for tool in listed.iter().filter_map(|entry| resources::template_of(entry["uri"].as_str()?)) {
        let scheme = tool.name.split_inclusive("://").next().unwrap_or_default();
        let has_a_template = catalog.tools[..templates].iter().any(|it| it.name.starts_with(scheme));
        if added < MAX_RESOURCE_SHAPES && !has_a_template && !catalog.has(&tool.name) {
            catalog.add_derived(tool, Derived::Resource);
            added += 1;
        }
    }
}

/// It calls tools and routes, and so starts a server of its own if there are any to call.
pub(super) fn add_surface(launcher: &Launcher) -> Result<(), Error> {
    let catalog = launcher.catalog();
    let dispatchers: Vec<Dispatcher> = catalog.tools.iter().filter_map(Dispatcher::of).collect();
    if launcher.url().is_none() && (dispatchers.is_empty() || catalog.tools.len() == dispatchers.len()) {
        return Ok(());
    }
    let mut server = launcher.start()?;
    let started = Instant::now();
    for dispatcher in
        dispatchers.iter().filter(|it| !dispatchers.iter().any(|other| it.is_a_dry_run_of(other)))
    {
        let mut ask = |tool: &str, arguments: Value| {
            let (index, name) = catalog.route(tool).filter(|_| started.elapsed() < MAX_TIME)?;
            let reply = server.clients()[*index].call_tool(name, &arguments, MAX_TIME / 2).ok()?;
            let mut data = serde_json::from_str(&reply.text)
                .unwrap_or_else(|_| reply.result["structuredContent"].clone());
            launcher.redactor.redact_json(&mut data);
            Some(data)
        };
        let operations = dispatcher.operations(&catalog.tools, &mut ask);
        launcher.change_catalog(|catalog| add_operations(catalog, &dispatcher.tool.name, operations));
    }
    if launcher.url().is_some() {
        add_http(launcher, &mut server)?;
    }
    Ok(())
}

fn add_operations(catalog: &mut Catalog, dispatcher: &str, operations: Vec<Tool>) {
    let all = operations.len();
    let chosen = most_promising(operations);
    if chosen.len() < all {
        let tested = chosen.len();
        catalog
            .warnings
            .push(format!("{dispatcher} has {all} operations, of which {tested} are tested one by one."));
    }
    for tool in chosen {
        catalog.add_derived(tool, Derived::Operation { dispatcher: dispatcher.to_owned() });
    }
}

fn add_http(launcher: &Launcher, server: &mut Server) -> Result<(), Error> {
    let sources = sources_in(launcher.sandbox_spec.own_code());
    let (read, named): (Vec<_>, Vec<_>) = sources.iter().map(|it| source::headers_in(it).into()).unzip();
    let mut headers = vec!["authorization".to_owned()];
    for name in [launcher.connector.credentials(), read.concat(), named.concat()].concat() {
        if headers.len() < MAX_HEADERS && !headers.contains(&name) {
            headers.push(name);
        }
    }
    let url = launcher.url().unwrap_or_default().split('?').next().unwrap_or_default();
    let own_path = url.splitn(4, '/').nth(3).map_or("/".to_owned(), |path| format!("/{path}"));
    let respelled =
        [own_path.to_uppercase(), format!("/{own_path}"), format!("{}/", own_path.trim_end_matches('/'))];
    let mut endpoints: Vec<String> = PATHS.iter().map(|it| (*it).to_owned()).chain(respelled).collect();
    let routes =
        routes_that_answer(server, sources.iter().flat_map(|it| source::routes_in(it)).collect(), &own_path)?;
    endpoints.extend(
        routes.iter().filter(|it| it.method == "POST" && it.fields.is_empty()).map(|it| it.path.clone()),
    );
    endpoints.retain(|path| *path != own_path && !path.contains('{'));
    endpoints.sort();
    endpoints.dedup();
    launcher.change_catalog(|catalog| {
        (catalog.surface.headers, catalog.surface.endpoints) = (headers, endpoints);
        for route in routes {
            let takes_input = !route.fields.is_empty() || route.path.contains('{') || route.method != "GET";
            if let Some(tool) = route.as_tool().filter(|_| takes_input || route.path != "/") {
                catalog.add_derived(tool, Derived::Route(route));
            }
        }
    });
    Ok(())
}

/// Those of the routes that exist, and of the ones that their pages and the usual places announce.
fn routes_that_answer(
    server: &mut Server,
    mut waiting: Vec<HttpRoute>,
    mcp_path: &str,
) -> Result<Vec<HttpRoute>, Error> {
    waiting.splice(..0, announced::PLACES.iter().filter_map(|path| HttpRoute::new("GET", path, [])));
    let session = &mut server.session;
    let mut ask = |route: &HttpRoute| {
        let options = session.launcher.connector.options_for(&session.links, &Caller::Own);
        let (answer, status) = session.request(route, options, &json!({}), TIMEOUT)?;
        Ok::<_, Error>((answer.map(|reply| reply.text).unwrap_or_default(), status))
    };
    let (mut routes, mut next) = (Vec::<HttpRoute>::new(), 0);
    while let Some(route) =
        waiting.get(next).filter(|_| next < MAX_TRIED_ROUTES && routes.len() < MAX_ROUTES).cloned()
    {
        next += 1;
        if let Some(known) =
            routes.iter_mut().find(|it| (&it.method, &it.path) == (&route.method, &route.path))
        {
            known.fields.extend(route.fields);
            continue;
        }
        if route.path.trim_end_matches('/') == mcp_path.trim_end_matches('/') || route.path == "/sse" {
            continue;
        }
        // A route may well say of a made-up id that it is not found, but in other words than for any path.
        let nowhere = HttpRoute { path: "/toolcanary-nowhere".to_owned(), ..route.clone() };
        let ((text, status), (usual_text, usual_status)) = (ask(&route)?, ask(&nowhere)?);
        let is_usual =
            status == usual_status && text.replace(&route.request(&json!({})).0, &nowhere.path) == usual_text;
        if !is_usual && ![Some(0), Some(405)].contains(&status) {
            waiting.extend(announced::routes_in(&text, &route.path));
            if !announced::PLACES[1..].contains(&route.path.as_str()) {
                routes.push(route);
            }
        }
    }
    Ok(routes)
}

/// The text of the server's own scripts, without those of its dependencies.
fn sources_in(own_code: &[PathBuf]) -> Vec<String> {
    let is_own = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !name.starts_with('.') && !["node_modules", "site-packages", "tests"].contains(&&*name)
    };
    let entries = own_code
        .iter()
        .flat_map(|root| WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_own));
    let (mut sources, mut bytes) = (Vec::new(), 0);
    for entry in entries.flatten().filter(|entry| entry.file_type().is_file()) {
        let is_a_script = entry
            .path()
            .extension()
            .is_some_and(|it| ["js", "mjs", "cjs", "ts", "mts", "py"].iter().any(|own| it == *own));
        let size = entry.metadata().map_or(0, |it| it.len());
        if is_a_script && bytes + size <= MAX_SOURCE_BYTES {
            bytes += size;
            sources.extend(std::fs::read_to_string(entry.path()));
        }
    }
    sources
}
