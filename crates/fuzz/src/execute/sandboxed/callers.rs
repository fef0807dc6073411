//! Makes a call as another user, from another HTTP client, or to a route beside MCP.

use std::time::Duration;

use serde_json::Value;
use toolcanary_http::{HttpOptions, http_exchange};
use toolcanary_protocol::{Client, Error as WireError, HttpError, Reply};

use super::session::{Answer, PING_TIMEOUT, Session};
use crate::error::Error;
use crate::execute::executor::Executor;
use crate::generate::surface::{Derived, HttpRoute};
use crate::input::{Call, Caller};
use crate::observation::{Fault, Loss, Stall};

/// An answer, and the status with which HTTP turned the call down, if it did. That is 0 if there was no response.
pub(super) type Outcome = (Answer, Option<u16>);

impl Session<'_> {
    /// Makes a call of a tool or a route as its caller.
    pub(super) fn call(&mut self, call: &Call, timeout: Duration) -> Result<Outcome, Error> {
        if let Some(Derived::Route(route)) = self.launcher.catalog().derived(call.name()) {
            let options = self.launcher.connector.options_for(&self.links, &call.caller);
            return self.request(route, options, &call.arguments, timeout);
        }
        match &call.caller {
            Caller::Own => Ok((self.call_tool(call, timeout)?, None)),
            Caller::User { name } => {
                let client = match self.links.users.remove(name) {
                    Some(client) => Ok(client),
                    None => self.launcher.connector.connect_as(&self.links, &call.caller),
                };
                let (outcome, client) = self.call_from(client, call, timeout)?;
                self.links.users.extend(client.map(|client| (name.clone(), client)));
                Ok(outcome)
            }
            Caller::Client { .. } => self.call_from_new_client(call, timeout),
        }
    }

    /// Only an HTTP server can have another client.
    pub(super) fn call_from_new_client(&mut self, call: &Call, timeout: Duration) -> Result<Outcome, Error> {
        let client = self.launcher.connector.connect_as(&self.links, &call.caller);
        Ok(self.call_from(client, call, timeout)?.0)
    }

    fn call_from(
        &mut self,
        client: Result<Client, WireError>,
        call: &Call,
        timeout: Duration,
    ) -> Result<(Outcome, Option<Client>), Error> {
        let (outcome, client) = match client {
            Ok(client) => {
                let own = std::mem::replace(&mut self.links.clients[0], client);
                let answer = self.call_tool(call, timeout);
                let client = std::mem::replace(&mut self.links.clients[0], own);
                match answer? {
                    Err(Fault::Lost(Loss::Wire(error @ WireError::Http(_)))) => (turned_down(&error), None),
                    answer => ((answer, None), Some(client)),
                }
            }
            Err(error) => (turned_down(&error), None),
        };
        // A server that keeps one session for all has just lost ours.
        self.is_broken |= self.links.http.is_some() && self.links.clients[0].ping(PING_TIMEOUT).is_err();
        Ok((outcome, client))
    }

    pub(super) fn request(
        &mut self,
        route: &HttpRoute,
        options: Option<HttpOptions>,
        arguments: &Value,
        timeout: Duration,
    ) -> Result<Outcome, Error> {
        let (target, content_type, body) = route.request(arguments);
        let Some((url, options)) = self.links.url_of(&target).zip(options) else {
            return Ok(turned_down(&WireError::Closed));
        };
        let headers = [("Content-Type", content_type), ("Accept", "application/json, text/html")];
        Ok(match http_exchange(&url, &options, &route.method, &headers, body.as_bytes(), timeout) {
            Ok(response) => {
                let text = String::from_utf8_lossy(&response.body).into_owned();
                let is_error = response.status >= 400;
                (Ok(Reply { is_error, text, ..Reply::default() }), is_error.then_some(response.status))
            }
            Err(_) if self.sandbox.end().is_some() => {
                (self.conclude(Err(WireError::Closed), Stall::default())?, None)
            }
            Err(error) => turned_down(&error.into()),
        })
    }
}

fn turned_down(error: &WireError) -> Outcome {
    let status = match error.reason() {
        WireError::Http(HttpError::Denied { status, .. } | HttpError::Status { status, .. }) => *status,
        _ => 0,
    };
    (Ok(Reply::failure(error.to_string())), Some(status))
}
