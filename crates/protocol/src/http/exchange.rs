//! One HTTP request and its response, moved along a bounded step at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{Timespec, poll};

use super::HttpError;
use super::agent::{Agent, Dialing};
use super::headers::{Headers, overlay};
use super::response::Response;
use super::socket::Socket;
use crate::limits::MAX_REDIRECTS;

pub(super) struct Request {
    pub(super) method: String,
    /// The path and the query.
    pub(super) target: String,
    pub(super) headers: Headers,
    pub(super) body: Arc<[u8]>,
}

impl Request {
    fn to_bytes(&self, agent: &Agent) -> Vec<u8> {
        let mut usual = vec![
            ("Host".to_owned(), agent.origin.host_header()),
            ("User-Agent".to_owned(), concat!("toolcanary/", env!("CARGO_PKG_VERSION")).to_owned()),
            ("Accept-Encoding".to_owned(), "identity".to_owned()),
        ];
        if self.method == "POST" || !self.body.is_empty() {
            usual.push(("Content-Length".to_owned(), self.body.len().to_string()));
        }
        let mut head = format!("{} {} HTTP/1.1\r\n", self.method, self.target);
        for (name, value) in overlay(overlay(usual, &agent.given_headers), &self.headers) {
            head.extend([&name, ": ", &value, "\r\n"]);
        }
        [head.as_bytes(), b"\r\n", &self.body].concat()
    }
}

enum Stage {
    Waiting { until: Instant },
    Dialing(Dialing),
    Talking(Talk),
    Ended,
}

struct Talk {
    socket: Socket,
    is_reused: bool,
    request: Vec<u8>,
    written: usize,
    write_failed: bool,
}

impl Talk {
    fn unwritten(&self) -> bool {
        self.written < self.request.len() && !self.write_failed
    }
}

pub(super) struct Exchange {
    pub(super) request: Request,
    pub(super) response: Response,
    pub(super) follows_redirects: bool,
    redirects: usize,
    stage: Stage,
}

impl Exchange {
    pub(super) fn new(request: Request, delay: Duration) -> Exchange {
        let (response, stage) =
            (Response::to(&request.method), Stage::Waiting { until: Instant::now() + delay });
        Exchange { request, response, follows_redirects: true, redirects: 0, stage }
    }

    /// Does what can be done at once, and says whether anything was read. What was read before a failure stays.
    pub(super) fn advance(&mut self, agent: &mut Agent) -> Result<bool, HttpError> {
        loop {
            self.stage = match std::mem::replace(&mut self.stage, Stage::Ended) {
                Stage::Waiting { until } if Instant::now() >= until => match agent.take_idle() {
                    Some(socket) => self.talking(socket, true, agent),
                    None => Stage::Dialing(agent.start_dialing()?),
                },
                Stage::Dialing(dialing) => match dialing.finish(agent)? {
                    Some(socket) => self.talking(socket, false, agent),
                    None => {
                        self.stage = Stage::Dialing(dialing);
                        return Ok(false);
                    }
                },
                Stage::Talking(talk) => return self.talk(talk, agent),
                idle => {
                    self.stage = idle;
                    return Ok(false);
                }
            };
        }
    }

    fn talking(&self, socket: Socket, is_reused: bool, agent: &Agent) -> Stage {
        let request = self.request.to_bytes(agent);
        Stage::Talking(Talk { socket, is_reused, request, written: 0, write_failed: false })
    }

    fn talk(&mut self, mut talk: Talk, agent: &mut Agent) -> Result<bool, HttpError> {
        if !talk.write_failed {
            match talk.socket.write(&talk.request[talk.written..]) {
                Ok(count) => talk.written += count,
                // The server may have answered without reading it all.
                Err(_) => talk.write_failed = true,
            }
        }
        let read = match talk.socket.read(&mut agent.buffer) {
            Ok(None) => Ok(false),
            Ok(Some(0)) => self.response.finish().map(|()| true),
            Ok(Some(count)) => self.response.feed(&agent.buffer[..count]).map(|()| true),
            Err(error) => Err(error),
        };
        // Some servers close after each answer without saying so. With any other server, sending the
        // request again could run a tool twice.
        if read.is_err() && talk.is_reused && !agent.keeps_alive && !self.response.has_begun() {
            self.stage = Stage::Dialing(agent.start_dialing()?);
            return Ok(true);
        }
        let has_read = read?;
        if self.response.head.is_some() {
            agent.was_up = true;
            agent.keeps_alive |= talk.is_reused;
        }
        let redirect = self.redirect(agent)?;
        if self.response.leaves_connection_usable() && talk.written == talk.request.len() {
            agent.keep(talk.socket);
        } else if !self.response.is_complete() {
            self.stage = Stage::Talking(talk);
        }
        if let Some(target) = redirect {
            self.request.target = target;
            self.response = Response::to(&self.request.method);
            self.stage = Stage::Waiting { until: Instant::now() };
        }
        Ok(has_read)
    }

    /// The method is kept even after 301 and 302, since a message sent as a GET means nothing.
    fn redirect(&mut self, agent: &Agent) -> Result<Option<String>, HttpError> {
        let head = self.response.head.as_ref().filter(|_| self.follows_redirects);
        let Some(head) = head.filter(|head| matches!(head.status, 301..=303 | 307 | 308)) else {
            return Ok(None);
        };
        let Some(location) = head.header("location") else { return Ok(None) };
        self.redirects += 1;
        if self.redirects > MAX_REDIRECTS {
            return Err(HttpError::TooManyRedirects { limit: MAX_REDIRECTS });
        }
        let target = agent.origin.resolve(&self.request.target, location)?;
        // 303 says that the message was taken, so posting it again could run a tool twice.
        Ok((head.status != 303 || self.request.method == "GET").then_some(target))
    }
}

/// Sleeps until one of `exchanges` can advance, and no longer than `wait`.
pub(super) fn wait_for_any<'a>(exchanges: impl IntoIterator<Item = &'a Exchange>, mut wait: Duration) {
    let mut watched = Vec::new();
    for exchange in exchanges {
        match &exchange.stage {
            Stage::Waiting { until } => wait = wait.min(until.saturating_duration_since(Instant::now())),
            Stage::Dialing(dialing) => watched.push(dialing.watch()),
            Stage::Talking(talk) => watched.push(talk.socket.watch(talk.unwritten())),
            Stage::Ended => {}
        }
    }
    // After a failure the caller looks again, as it does after a timeout.
    let _ = poll(&mut watched, Timespec::try_from(wait).ok().as_ref());
}
