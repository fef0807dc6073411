//! Finds out whether a server lets a client in, by connecting and listing its tools.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use toolcanary_http::headers::Headers;
use toolcanary_http::{Credentials, Head, Remedy, Request};
use toolcanary_protocol::{Client, ClientOptions, HttpTransport};

use crate::error::Error;
use crate::resource::ServerUrl;
use crate::session::Session;
use crate::web::Vantage;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Keeps the latest refusal, and otherwise leaves all to the session, if there is one.
struct Watcher {
    session: Option<Session>,
    refusal: Mutex<Option<Head>>,
}

/// The response with which the server denies access, or `None` if it lets the client in.
pub(crate) fn refusal(
    server: &ServerUrl,
    zone: Vantage,
    session: Option<Session>,
) -> Result<Option<Head>, Error> {
    let watcher = Arc::new(Watcher { session, refusal: Mutex::default() });
    let transport = HttpTransport::new(server.0.as_str(), zone.alone(&server.0)?).map_err(Error::Probe)?;
    let transport = Box::new(transport.with_credentials(Some(watcher.clone())));
    let listed = Client::connect(transport, ClientOptions::default(), TIMEOUT)
        .and_then(|mut it| it.list_tools(TIMEOUT));
    if let Some(session) = &watcher.session {
        session.finish();
    }
    let refusal = watcher.refusal.lock().take();
    match listed {
        Ok(list) if refusal.is_none() || !list.tools.is_empty() => Ok(None),
        Err(error) if refusal.is_none() => Err(Error::Probe(error)),
        _ => Ok(refusal),
    }
}

impl Credentials for Watcher {
    fn headers(&self, request: &Request, may_wait: bool) -> Option<Headers> {
        self.session.as_ref().map_or(Some(Vec::new()), |it| it.headers(request, may_wait))
    }

    fn refused(&self, request: &Request, sent: &[Headers], refusal: &Head) -> Remedy {
        if self.session.as_ref().is_some_and(|it| matches!(it.refused(request, sent, refusal), Remedy::Retry))
        {
            return Remedy::Retry;
        }
        *self.refusal.lock() = Some(refusal.clone());
        Remedy::Nothing
    }

    fn extend(&self, target: &str, endpoint: &str) {
        if let Some(session) = &self.session {
            session.extend(target, endpoint);
        }
    }

    fn secrets(&self) -> Vec<String> {
        self.session.as_ref().map(Session::secrets).unwrap_or_default()
    }
}
