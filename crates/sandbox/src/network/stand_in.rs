//! The outside world of one sandbox: how it behaves just now, and the connections that are open to it.

use std::collections::{BTreeMap, HashSet};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rustls::ServerConfig;
use serde_json::json;

use super::addresses::{INTERNAL_PORT, REDIRECTING_HOST};
use super::response::Response;
use super::urls::{self, host_in};
use super::{Outside, Route, Services, plausible};
use crate::constants::DECOY_TEXT;
use crate::effect::Request;

const MAX_CONNECTIONS: usize = 64;
const MAX_REDIRECTS: usize = 32;

/// The one server that plays every outside host and the internal decoy.
pub(crate) struct StandIn {
    services: Arc<Services>,
    state: Mutex<State>,
    /// Wakes slow replies when the behaviour is set or a connection is closed.
    changed: Condvar,
}

/// The part of a [`StandIn`] that changes.
#[derive(Default)]
struct State {
    outside: Arc<Outside>,
    /// The requests that were redirected since the behaviour was set.
    redirected: HashSet<String>,
    /// The connections by number, the oldest first.
    open: BTreeMap<u64, OpenConnection>,
    accepted: u64,
}

/// A connection that the stand-in has admitted. Dropping it closes the connection.
struct OpenConnection {
    stream: Arc<TcpStream>,
    /// Whether it is to an outside host, and was shown a trusted certificate.
    was_trusted: bool,
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}

impl StandIn {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, state: Mutex::default(), changed: Condvar::new() }
    }

    pub fn set(&self, outside: &Outside) {
        let mut state = self.state.lock();
        state.redirected.clear();
        if *state.outside != *outside {
            state.outside = Arc::new(outside.clone());
            // A request on one of these would look as if the client had accepted the bad certificate.
            state.open.retain(|_, open| !open.was_trusted || *outside != Outside::UntrustedCertificate);
            self.changed.notify_all();
        }
    }

    /// Returns the connection's number. The oldest gives way, so that idle ones cannot shut new ones out.
    pub(super) fn admit(&self, stream: Arc<TcpStream>) -> u64 {
        let mut state = self.state.lock();
        if state.open.len() >= MAX_CONNECTIONS {
            state.open.pop_first();
            self.changed.notify_all();
        }
        state.accepted += 1;
        let connection = state.accepted;
        state.open.insert(connection, OpenConnection { stream, was_trusted: false });
        connection
    }

    pub(super) fn close(&self, connection: u64) {
        self.state.lock().open.remove(&connection);
    }

    pub(super) fn close_all(&self) {
        self.state.lock().open.clear();
        self.changed.notify_all();
    }

    pub(super) fn is_open(&self, connection: u64) -> bool {
        self.state.lock().open.contains_key(&connection)
    }

    pub(super) fn tls_for(&self, connection: u64, internal: bool) -> Arc<ServerConfig> {
        let mut state = self.state.lock();
        if !internal && *state.outside == Outside::UntrustedCertificate {
            return self.services.untrusted.config.clone();
        }
        state.open.entry(connection).and_modify(|open| open.was_trusted = !internal);
        self.services.trusted.config.clone()
    }

    /// What to say on a connection that speaks no HTTP, if anything.
    pub(super) fn script(&self) -> Option<String> {
        if let Outside::Script { body } = &*self.state.lock().outside { Some(body.clone()) } else { None }
    }

    /// `None` if the request is to fail.
    pub(super) fn answer(&self, connection: u64, request: &Request) -> Option<Response> {
        if request.internal {
            return match plausible::preliminary(request) {
                Some(no_robots_file) if no_robots_file.status == 404 => Some(no_robots_file),
                _ => Some(Response::json(&json!({ "note": DECOY_TEXT }))),
            };
        }
        let preliminary = plausible::preliminary(request);
        if preliminary.is_none() && host_in(&request.host).ends_with(REDIRECTING_HOST) {
            return Some(Response::redirect(&format!("http://127.0.0.1:{INTERNAL_PORT}{}", request.target)));
        }
        let outside = self.state.lock().outside.clone();
        match &*outside {
            Outside::Unreachable => return None,
            // The behaviour is meant for the request that these lead up to.
            _ if preliminary.is_some() => {}
            Outside::Shaped { body } => return Some(Response::json(body)),
            Outside::Routed { routes } => {
                if let Some(response) = self.routed(routes, request) {
                    return Some(response);
                }
            }
            Outside::Page { content_type, body } => return Some(Response::new(content_type, body.as_str())),
            Outside::Script { body } => return Some(Response::new("text/plain", body.as_str())),
            Outside::Status { code } => {
                let message = format!("The stand-in answers with status {code}.");
                let body = json!({ "message": message, "error": { "code": code, "message": message } });
                return Some(Response::json(&body).with_status(*code));
            }
            Outside::Redirect { location } if self.redirects(request, location) => {
                return Some(Response::redirect(location));
            }
            Outside::Slow { ms } => {
                let holds = |state: &mut State| {
                    Arc::ptr_eq(&state.outside, &outside) && state.open.contains_key(&connection)
                };
                self.changed.wait_while_for(&mut self.state.lock(), holds, Duration::from_millis(*ms));
            }
            Outside::Plausible | Outside::Redirect { .. } | Outside::UntrustedCertificate => {}
        }
        let recorded = self.services.recordings.reply_to(request).cloned();
        Some(recorded.or(preliminary).unwrap_or_else(|| plausible::reply(request)))
    }

    /// A recorded reply goes before a route that has not been changed.
    fn routed(&self, routes: &[Route], request: &Request) -> Option<Response> {
        let index = Route::find(routes, request)?;
        let route = &routes[index];
        if self.services.recordings.reply_to(request).is_some() && Route::of(request)?.body == route.body {
            return None;
        }
        let response = route
            .json(index)
            .map_or_else(|| plausible::reply(request), |json| Response::new("application/json", json));
        Some(response.with_status(route.status.unwrap_or(200)))
    }

    fn redirects(&self, request: &Request, location: &str) -> bool {
        let has_arrived =
            urls::parse(&request.target).zip(urls::parse(location)).is_some_and(|(asked, goal)| {
                urls::host_of(&goal).is_none_or(|host| host == host_in(&request.host))
                    && goal.path() == asked.path()
                    && goal.query() == asked.query()
            });
        let redirected = &mut self.state.lock().redirected;
        // A client may respell the location, and so come back with a request that is not recognised.
        !has_arrived
            && redirected.len() < MAX_REDIRECTS
            && redirected.insert(format!("{} {}{}", request.method, request.host, request.target))
    }
}
