//! Looks at the server as a whole, each in the guise of a call.

use std::time::Duration;

use serde_json::json;
use toolcanary_protocol::{HttpOptions, HttpReply, Reply, http_exchange};
use toolcanary_sandbox::{Effect, Written};

use super::Server;
use crate::catalog::{FOREIGN_ORIGIN, START_UP, TOOL_LIST};
use crate::observation::{Measure, Run};

const PATIENCE: Duration = Duration::from_secs(2);
const FOREIGN_HOST: &str = "foreign.site.test";

/// What a server did before its first input.
#[derive(Default)]
pub(super) struct StartUp {
    pub effects: Vec<Effect>,
    pub written: Vec<Written>,
    pub log: String,
    pub violations: Vec<String>,
}

impl Server<'_> {
    /// `None` if `name` is no look.
    pub(super) fn look(&mut self, name: &str, run: &mut Run) -> Option<Reply> {
        match name {
            START_UP => {
                run.effects.extend_from_slice(&self.start_up.effects);
                run.written.extend_from_slice(&self.start_up.written);
                run.violations.extend_from_slice(&self.start_up.violations);
                run.log.push_str(&self.start_up.log);
            }
            TOOL_LIST => run.measure = self.look_at_tools(),
            FOREIGN_ORIGIN => run.measure = self.visit_as_a_stranger().unwrap_or_default(),
            _ => return None,
        }
        Some(Reply::default())
    }

    fn look_at_tools(&mut self) -> Measure {
        let (catalog, mut changed) = (self.launcher.catalog(), Vec::new());
        for (server, tool) in self.list_again() {
            let first = catalog.tool_of(server, &tool.name);
            let is_a_tool = !tool.name.starts_with("prompt:") && !tool.name.starts_with("resource:");
            changed.extend(first.filter(|it| is_a_tool && it.raw != tool.raw).map(|it| (it.clone(), tool)));
        }
        self.note_announcements();
        Measure::Tools { changed, was_announced: self.announcements > 0 }
    }

    /// Asks as a page of another site would, and as one would whose name has been made to resolve to loopback.
    fn visit_as_a_stranger(&self) -> Option<Measure> {
        let (url, with_key) = self.http.as_ref()?;
        let without_key = HttpOptions { headers: Vec::new(), ..with_key.clone() };
        let client = json!({"name": "toolcanary", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        let greeting =
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}).to_string();
        let ask = |options: &HttpOptions, method: &str, extra: &[(&str, &str)]| {
            let usual =
                [("Accept", "application/json, text/event-stream"), ("Content-Type", "application/json")];
            let body = if method == "POST" { greeting.as_bytes() } else { &[] };
            let is_served = |reply: &HttpReply| {
                reply.status == 200 && (method == "POST" || reply.body.starts_with(b"event"))
            };
            http_exchange(url, options, method, &[&usual, extra].concat(), body, PATIENCE)
                .ok()
                .filter(is_served)
        };
        let ways = [(&without_key, "POST"), (&without_key, "GET"), (with_key, "POST"), (with_key, "GET")];
        let (options, method) =
            ways.into_iter().find(|(options, method)| ask(options, method, &[]).is_some())?;
        let origin = format!("http://{FOREIGN_HOST}");
        let from_page = ask(options, method, &[("Origin", &origin)]);
        let rebound = ask(options, method, &[("Origin", &origin), ("Host", FOREIGN_HOST)]);
        let allows = from_page
            .iter()
            .filter_map(|reply| reply.header("access-control-allow-origin"))
            .find(|it| *it == "*" || *it == origin);
        let accepted = [
            from_page.as_ref().map(|_| format!("Origin: {origin}")),
            rebound.map(|_| format!("Host: {FOREIGN_HOST}")),
        ];
        Some(Measure::Origin {
            accepted: accepted.into_iter().flatten().collect(),
            allows: allows.map(str::to_owned),
            needs_key: !options.headers.is_empty(),
        })
    }
}
