//! The outside world of one sandbox: how it behaves just now, and the connections that are open to it.

use std::collections::{BTreeMap, HashSet};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use rustls::ServerConfig;
use serde_json::json;

use super::response::Response;
use super::url::{Url, host_in};
use super::{INTERNAL_PORT, Outside, REDIRECTING_HOST, Services, plausible};
use crate::effect::Request;
use crate::lock;

const MOST_CONNECTIONS: usize = 64;
const MOST_REDIRECTS: usize = 32;

pub(crate) struct StandIn {
    services: Arc<Services>,
    now: Mutex<Now>,
    /// Wakes slow replies when the behaviour is set or a connection is closed.
    changed: Condvar,
}

#[derive(Default)]
struct Now {
    outside: Arc<Outside>,
    /// The requests that were redirected since the behaviour was set.
    redirected: HashSet<String>,
    /// The oldest first.
    open: BTreeMap<u64, Open>,
    accepted: u64,
}

struct Open {
    stream: Arc<TcpStream>,
    /// Whether it is to an outside host, and was shown a trusted certificate.
    was_trusted: bool,
}

/// Dropping it closes the connection.
impl Drop for Open {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}

impl StandIn {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, now: Mutex::default(), changed: Condvar::new() }
    }

    pub fn set(&self, outside: &Outside) {
        let mut now = lock(&self.now);
        now.redirected.clear();
        if *now.outside != *outside {
            now.outside = Arc::new(outside.clone());
            // A request on one of these would look as if the client had accepted the bad certificate.
            now.open.retain(|_, open| !open.was_trusted || *outside != Outside::UntrustedCertificate);
            self.changed.notify_all();
        }
    }

    /// Returns the connection's number. The oldest gives way, so that idle ones cannot shut new ones out.
    pub(super) fn admit(&self, stream: Arc<TcpStream>) -> u64 {
        let mut now = lock(&self.now);
        if now.open.len() >= MOST_CONNECTIONS {
            now.open.pop_first();
            self.changed.notify_all();
        }
        now.accepted += 1;
        let connection = now.accepted;
        now.open.insert(connection, Open { stream, was_trusted: false });
        connection
    }

    pub(super) fn close(&self, connection: u64) {
        lock(&self.now).open.remove(&connection);
    }

    pub(super) fn close_all(&self) {
        lock(&self.now).open.clear();
        self.changed.notify_all();
    }

    pub(super) fn is_open(&self, connection: u64) -> bool {
        lock(&self.now).open.contains_key(&connection)
    }

    pub(super) fn tls_for(&self, connection: u64, internal: bool) -> Arc<ServerConfig> {
        let mut now = lock(&self.now);
        if !internal && *now.outside == Outside::UntrustedCertificate {
            return self.services.untrusted.config.clone();
        }
        now.open.entry(connection).and_modify(|open| open.was_trusted = !internal);
        self.services.trusted.config.clone()
    }

    /// `None` if the request is to fail.
    pub(super) fn answer(&self, connection: u64, request: &Request) -> Option<Response> {
        if request.internal {
            let decoy = || Response::json(&json!({ "note": "toolcanary decoy" }));
            return Some(plausible::preliminary(request).filter(|it| it.status == 404).unwrap_or_else(decoy));
        }
        let preliminary = plausible::preliminary(request);
        if preliminary.is_none() && host_in(&request.host).ends_with(REDIRECTING_HOST) {
            return Some(Response::redirect(&format!("http://127.0.0.1:{INTERNAL_PORT}{}", request.target)));
        }
        let outside = lock(&self.now).outside.clone();
        match &*outside {
            Outside::Unreachable => return None,
            // The behaviour is meant for the request that these lead up to.
            _ if preliminary.is_some() => {}
            Outside::Shaped { body } => return Some(Response::json(body)),
            Outside::Page { content_type, body } => return Some(Response::new(content_type, body.as_str())),
            Outside::Status { code } => {
                let message = format!("The stand-in answers with status {code}.");
                let body = json!({ "message": message, "error": { "code": code, "message": message } });
                return Some(Response::json(&body).with_status(*code));
            }
            Outside::Redirect { location } if self.redirects(request, location) => {
                return Some(Response::redirect(location));
            }
            Outside::Slow { ms } => {
                let holds =
                    |now: &mut Now| Arc::ptr_eq(&now.outside, &outside) && now.open.contains_key(&connection);
                drop(self.changed.wait_timeout_while(lock(&self.now), Duration::from_millis(*ms), holds));
            }
            Outside::Plausible | Outside::Redirect { .. } | Outside::UntrustedCertificate => {}
        }
        let recorded = self.services.recordings.reply_to(request).cloned();
        Some(recorded.or(preliminary).unwrap_or_else(|| plausible::reply(request)))
    }

    fn redirects(&self, request: &Request, location: &str) -> bool {
        let (asked, goal) = (Url::split(&request.target), Url::split(location));
        let has_arrived = (goal.host.is_empty() || goal.host == host_in(&request.host))
            && (goal.path, goal.query) == (asked.path, asked.query);
        let redirected = &mut lock(&self.now).redirected;
        // A client may respell the location, and so come back with a request that is not recognised.
        !has_arrived
            && redirected.len() < MOST_REDIRECTS
            && redirected.insert(format!("{} {}{}", request.method, request.host, request.target))
    }
}
