//! Passes requests on to one origin, and hands each response over as it comes.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::agent::Agent;
use super::exchange::{Exchange, Request, wait_for_any};
use super::headers::{self, Headers};
use super::{HttpError, HttpOptions};
use crate::Error;

const MOST_IDLE: usize = 8;
const TURN: Duration = Duration::from_millis(100);

type Idle = Arc<Mutex<Vec<Agent>>>;

/// It can be used from many threads at once, and follows no redirect.
pub struct HttpRelay {
    url: String,
    options: HttpOptions,
    idle: Idle,
}

/// One request on its way. Dropping it before its end closes the connection.
pub struct HttpStream {
    agent: Option<Agent>,
    exchange: Exchange,
    idle: Idle,
}

impl HttpRelay {
    /// Checks the URL and the headers.
    pub fn new(url: &str, options: HttpOptions) -> Result<Self, Error> {
        let (agent, _) = Agent::new(url, options.clone())?;
        Ok(Self { url: url.to_owned(), options, idle: Arc::new(Mutex::new(vec![agent])) })
    }

    /// `target` is a path and a query.
    pub fn start(
        &self,
        method: &str,
        target: &str,
        headers: Headers,
        body: &[u8],
    ) -> Result<HttpStream, Error> {
        headers::check(&headers)?;
        if !headers::is_token(method) || target.contains(|it: char| it.is_whitespace() || it.is_control()) {
            return Err(HttpError::BadMethod.into());
        }
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let agent =
            idle.map_or_else(|| Agent::new(&self.url, self.options.clone()).map(|(agent, _)| agent), Ok)?;
        let request =
            Request { method: method.to_owned(), target: target.to_owned(), headers, body: body.into() };
        let mut exchange = Exchange::new(request, Duration::ZERO);
        exchange.follows_redirects = false;
        Ok(HttpStream { agent: Some(agent), exchange, idle: self.idle.clone() })
    }
}

impl HttpStream {
    /// The status, and the headers with their names in lower case. `give_up` is asked ten times a second.
    pub fn head(&mut self, give_up: &dyn Fn() -> bool) -> Result<(u16, Headers), Error> {
        loop {
            match &self.exchange.response.head {
                Some(head) => return Ok((head.status, head.headers.clone())),
                None => self.advance(give_up)?,
            }
        }
    }

    /// The next bytes of the body, or `None` at its end.
    pub fn read(&mut self, give_up: &dyn Fn() -> bool) -> Result<Option<Vec<u8>>, Error> {
        while self.exchange.response.body.is_empty() && !self.exchange.response.is_complete() {
            self.advance(give_up)?;
        }
        Ok(Some(std::mem::take(&mut self.exchange.response.body)).filter(|bytes| !bytes.is_empty()))
    }

    fn advance(&mut self, give_up: &dyn Fn() -> bool) -> Result<(), Error> {
        let mut agent = self.agent.take().ok_or(Error::Closed)?;
        if !self.exchange.advance(&mut agent)? {
            wait_for_any([&self.exchange], TURN);
        }
        self.agent = Some(agent);
        if give_up() { Err(Error::GaveUp) } else { Ok(()) }
    }
}

impl Drop for HttpStream {
    fn drop(&mut self) {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let has_room = idle.len() < MOST_IDLE;
        idle.extend(self.agent.take().filter(|_| has_room));
    }
}
