//! A stored sign-in in use: its token on each request, and its renewal.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use toolcanary_http::headers::{Headers, header};
use toolcanary_http::{Credentials, Head, Remedy, Request};
use tracing::debug;
use url::Position;

use crate::challenge::{Challenge, add_scopes};
use crate::error::Error;
use crate::record::{Grant, Record, Store};
use crate::resource::ServerUrl;
use crate::tokens::Endpoint;
use crate::{OnSecret, keys};

/// As many as a listener has connections.
const MAX_ENDPOINTS: usize = 256;

/// The [`Credentials`] for one server, which need not be signed in to yet.
///
/// The store is read for each request, so that a sign-in, a sign-out and another process's renewal all count
/// at once. Its advice quotes nothing of a server's, since an agent may read it.
pub struct Session {
    server: ServerUrl,
    store: Arc<dyn Store>,
    /// What the user has to run to sign in.
    command: String,
    on_secret: Arc<OnSecret>,
    secrets: Mutex<Vec<String>>,
    /// The paths that take the messages of HTTP+SSE streams, the latest first.
    endpoints: Mutex<VecDeque<String>>,
    /// The server's latest, for DPoP.
    nonce: Mutex<Option<String>>,
    /// It is locked during a renewal.
    is_finished: Mutex<bool>,
}

impl Session {
    pub fn new(server: ServerUrl, store: Arc<dyn Store>, command: String, on_secret: Arc<OnSecret>) -> Self {
        let (secrets, endpoints, nonce, is_finished) = Default::default();
        let session = Self { server, store, command, on_secret, secrets, endpoints, nonce, is_finished };
        // Its secrets are known from the start.
        let _ = session.load();
        session
    }

    /// Waits for a renewal that is under way, and starts no other. A process that ended in the middle of one
    /// would lose the only refresh token that still works.
    pub fn finish(&self) {
        *self.is_finished.lock() = true;
    }

    fn load(&self) -> Result<Record, Error> {
        let record = Record::load(&*self.store)?;
        self.note_secrets(&record);
        Ok(record)
    }

    fn note_secrets(&self, record: &Record) {
        let mut known = self.secrets.lock();
        for secret in record.secrets() {
            if !known.contains(secret) {
                (self.on_secret)(secret);
                known.push(secret.clone());
            }
        }
    }

    /// Whether a request for `path` goes to the resource that the tokens are for.
    fn covers(&self, grant: Option<&Grant>, path: &str) -> bool {
        let resource = grant.map_or_else(|| self.server.canonical(), |it| it.resource.clone());
        self.server.has_within(&resource, path) || self.endpoints.lock().iter().any(|known| known == path)
    }

    fn headers_from(&self, record: &Record, request: &Request) -> Option<Headers> {
        let (grant, tokens) = record.grant.as_ref().zip(record.tokens.as_ref())?;
        let token = &tokens.access_token;
        let Some(key) = grant.proof_key.as_ref().filter(|_| tokens.is_bound) else {
            return Some(vec![("Authorization".to_owned(), format!("Bearer {token}"))]);
        };
        let url = format!("{}{}", &self.server.0[..Position::AfterPort], request.path());
        let proof =
            keys::proof(key, &request.method, &url, Some(token), self.nonce.lock().as_deref()).ok()?;
        Some(vec![("Authorization".to_owned(), format!("DPoP {token}")), ("DPoP".to_owned(), proof)])
    }

    /// Replaces the access token `spent`, unless another request or process has done so. A refresh token may
    /// work only once, so the lock is held from reading it to storing its successor.
    fn renew(&self, spent: &str) -> Result<Record, Error> {
        let is_finished = self.is_finished.lock();
        if *is_finished {
            return Err(toolcanary_http::Error::GaveUp.into());
        }
        let locked = self.store.lock()?;
        let mut record = self.load()?;
        let (grant, old) = record.grant.as_ref().zip(record.tokens.as_ref()).ok_or(Error::Expired)?;
        if old.access_token != spent {
            return Ok(record);
        }
        // On a full disk, this fails while the refresh token is still good.
        record.save(&*locked)?;
        let endpoint = Endpoint::of(grant, &*self.on_secret);
        let refreshed = old.refresh_token.as_ref().map_or(Err(Error::Expired), |it| endpoint.refresh(it));
        let renewed = match refreshed {
            Err(error) if error.is_final() => {
                debug!(%error, "the sign-in cannot be refreshed");
                endpoint.unattended(&record.settings.flow)
            }
            other => other,
        };
        let is_renewed = renewed.is_ok();
        match renewed {
            Ok(tokens) => record.tokens = Some(tokens),
            // Only the user can mend this. Any other failure may pass.
            Err(Error::Expired) => record.expire(),
            Err(error) => return Err(error),
        }
        self.note_secrets(&record);
        record.save(&*locked)?;
        debug!(is_renewed, "the stored sign-in has changed");
        if is_renewed { Ok(record) } else { Err(Error::Expired) }
    }

    /// Leaves word for the next sign-in, whose own requests may not meet the same refusal.
    fn note_demand(&self, mut demand: Challenge) -> Result<(), Error> {
        let locked = self.store.lock()?;
        let mut record = self.load()?;
        if let Some(earlier) = &record.demand {
            add_scopes(&mut demand.scopes, &earlier.scopes);
        }
        if record.demand.as_ref() == Some(&demand) {
            return Ok(());
        }
        record.is_open = false;
        record.demand = Some(demand);
        record.save(&*locked)
    }

    fn advice(&self, what: &str) -> Remedy {
        Remedy::Advice(format!("{what}; sign in with `{}`", self.command))
    }
}

impl Credentials for Session {
    fn headers(&self, request: &Request, may_wait: bool) -> Option<Headers> {
        // If the store cannot be read, the server's refusal will bring that up.
        let mut record = self.load().unwrap_or_default();
        if record.tokens.is_none() || !self.covers(record.grant.as_ref(), request.path()) {
            return Some(Vec::new());
        }
        if let Some(due) = record.tokens.as_ref().filter(|it| it.is_due() && record.can_renew()) {
            if !may_wait {
                return None;
            }
            // If this fails, the old token may still be taken.
            record = self.renew(&due.access_token).unwrap_or(record);
        }
        Some(self.headers_from(&record, request).unwrap_or_default())
    }

    fn refused(&self, request: &Request, sent: &[Headers], refusal: &Head) -> Remedy {
        let status = refusal.status;
        let denied = format!("the server denied access (HTTP status {status})");
        let record = match self.load() {
            Ok(record) => record,
            Err(error) => return self.advice(&format!("{denied}, and {error}")),
        };
        let challenge = Challenge::of(refusal);
        let has_error = |code| challenge.as_ref().is_some_and(|it| it.has_error(code));
        let token = sent.last().and_then(token_in);
        let is_about_us = token.is_some() || status == 401 || challenge.is_some();
        if !is_about_us || !self.covers(record.grant.as_ref(), request.path()) {
            return Remedy::Nothing;
        }
        if let Some(nonce) = refusal.header("dpop-nonce") {
            *self.nonce.lock() = Some(nonce.to_owned());
            if token.is_some() && has_error("use_dpop_nonce") {
                return Remedy::Retry;
            }
        }
        let is_spent = status == 401 && !has_error("insufficient_scope") || has_error("invalid_token");
        let is_first_token = sent.first().and_then(token_in) == token;
        // Some servers refuse a stream or a farewell whatever the token, so only a message counts against it.
        let is_message = request.method == "POST";
        let what = match token {
            Some(token) if is_spent && is_first_token && (is_message || record.can_renew()) => {
                match self.renew(token) {
                    Ok(_) => return Remedy::Retry,
                    Err(Error::Expired) => format!("{denied}, and the sign-in has expired"),
                    Err(error @ (Error::Store(_) | Error::File { .. })) => format!("{denied}, and {error}"),
                    Err(error) => {
                        debug!(%error, "the sign-in could not be renewed");
                        format!(
                            "{denied}, and the authorization server did not renew the sign-in, which may pass"
                        )
                    }
                }
            }
            Some(_) if has_error("insufficient_scope") => format!("{denied}, and asks for more scopes"),
            Some(_) => format!("{denied} to your sign-in"),

            None => format!("{denied}, and needs an Authorization header or a sign-in"),
        };
        // A token that has run out is no reason to ask for more than the user chose last time.
        let is_news = is_message && (token.is_none() || !is_spent);
        if let Some(demand) = challenge.or_else(|| record.is_open.then(Challenge::default))
            && is_news
            && let Err(error) = self.note_demand(demand)
        {
            debug!(%error, "what the server asks for could not be stored");
        }
        self.advice(&what)
    }

    fn extend(&self, target: &str, endpoint: &str) {
        let path_of = |target: &str| target.split('?').next().unwrap_or_default().to_owned();
        let grant = self.load().unwrap_or_default().grant;
        if self.covers(grant.as_ref(), &path_of(target)) {
            let mut endpoints = self.endpoints.lock();
            endpoints.truncate(MAX_ENDPOINTS);
            endpoints.push_front(path_of(endpoint));
        }
    }

    fn secrets(&self) -> Vec<String> {
        self.secrets.lock().clone()
    }
}

fn token_in(headers: &Headers) -> Option<&str> {
    Some(header(headers, "authorization")?.split_once(' ')?.1)
}
