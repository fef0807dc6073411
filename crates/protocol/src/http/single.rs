//! One plain HTTP request, for looking at how a server treats its headers.

use std::time::{Duration, Instant};

use super::agent::Agent;
use super::exchange::{Exchange, Request, wait_for_any};
use super::{HttpError, HttpOptions, headers};
use crate::Error;
use crate::client::deadline_after;
use crate::limits::MAX_HTTP_REPLY_BYTES;

/// How long an event stream gets for its first event.
const FIRST_EVENT: Duration = Duration::from_millis(250);

/// The start of an HTTP response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpReply {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// At most [`MAX_HTTP_REPLY_BYTES`]. Of an event stream, what had come with the first event.
    pub body: Vec<u8>,
}

impl HttpReply {
    /// The first value of a header, whatever the case of `name`.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, it)| it.as_str())
    }
}

/// Sends one request on a connection of its own. Any status is a reply, and no redirect is followed.
/// `headers` replace those of `options` and `Host`. No `Accept` or `Content-Type` is added.
pub fn http_exchange(
    url: &str,
    options: &HttpOptions,
    method: &str,
    headers: &[(&str, &str)],
    body: &[u8],
    timeout: Duration,
) -> Result<HttpReply, Error> {
    let mut deadline = deadline_after(timeout);
    let (mut agent, target) = Agent::new(url, options.clone())?;
    let headers: Vec<_> = headers.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    headers::check(&headers)?;
    if !headers::is_token(method) {
        return Err(HttpError::BadMethod.into());
    }
    let request = Request { method: method.to_owned(), target, headers, body: body.into() };
    let mut exchange = Exchange::new(request, Duration::ZERO);
    exchange.follows_redirects = false;
    let failure = loop {
        let has_read = match exchange.advance(&mut agent) {
            Ok(has_read) => has_read,
            Err(error) => break error.into(),
        };
        let response = &exchange.response;
        let mut is_enough = response.is_complete() || response.body.len() >= MAX_HTTP_REPLY_BYTES;
        if response.head.as_ref().is_some_and(|head| head.is_event_stream()) {
            deadline = deadline.min(Instant::now() + FIRST_EVENT);
            is_enough |= response.body.ends_with(b"\n\n") || response.body.ends_with(b"\r\n\r\n");
        }
        if is_enough || Instant::now() >= deadline {
            break Error::Timeout;
        } else if !has_read {
            wait_for_any([&exchange], deadline.saturating_duration_since(Instant::now()));
        }
    };
    // Once there is a head, it does not matter how the rest ended.
    let head = exchange.response.head.ok_or(failure)?;
    let mut body = exchange.response.body;
    body.truncate(MAX_HTTP_REPLY_BYTES);
    Ok(HttpReply { status: head.status, headers: head.headers, body })
}
