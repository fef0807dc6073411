//! The proxy for a server behind HTTP. It has the server's own paths.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use toolcanary_http::headers::header;
use toolcanary_protocol::{exact, mirrored_headers};

use super::duplex::Questions;
use super::headers::{HEADER_MISMATCH, disagreeing, is_mirrored};
use super::legacy::Streams;
use super::{INTERNAL_ERROR, Peers, Route, Session, error};
use crate::error::Error;
use crate::guard::Guard;
use crate::web::{self, Listener, Request, Responder, Upstream, events};

const SESSION: &str = "mcp-session-id";
const MAX_SESSIONS: usize = 256;

/// What all the connections to the proxy share.
pub(super) struct Proxy {
    pub guard: Arc<Guard>,
    pub upstream: Upstream,
    pub streams: Streams,
    /// Each session by its id, the latest first.
    sessions: Mutex<VecDeque<(String, Arc<Session>)>>,
    of_clients: Questions,
}

impl Proxy {
    fn session(&self, id: &str) -> Option<Arc<Session>> {
        self.sessions.lock().iter().find(|(own, _)| own == id).map(|(_, session)| session.clone())
    }

    fn remember(&self, id: &str, session: &Arc<Session>) {
        let mut sessions = self.sessions.lock();
        if sessions.iter().all(|(own, _)| own != id) {
            sessions.truncate(MAX_SESSIONS);
            sessions.push_front((id.to_owned(), session.clone()));
        }
    }
}

/// One request of a client, with the response on which the guard can also put its own questions.
struct Exchange<'a> {
    proxy: &'a Arc<Proxy>,
    request: &'a Request,
    responder: &'a Arc<Responder>,
    session: Arc<Session>,
}

/// Serves Streamable HTTP and HTTP+SSE until the process is told to end. `headers` are added to each request.
pub fn serve_http(
    guard: &Arc<Guard>,
    mut listener: Listener,
    url: &str,
    headers: Vec<(String, String)>,
) -> Result<(), Error> {
    // The headers are this user's credentials.
    if !headers.is_empty() {
        listener.make_private();
    }
    let upstream = Upstream::new(url, headers).map_err(|why| Error::Input(format!("--url: {why}")))?;
    let proxy = Arc::new(Proxy {
        guard: guard.clone(),
        upstream,
        streams: Streams::default(),
        sessions: Mutex::default(),
        of_clients: Questions::default(),
    });
    listener.serve(move |mut request, responder| {
        request.target = proxy.upstream.own_or(&request.target);
        let known = request.header(SESSION).and_then(|id| proxy.session(id));
        let session = known.unwrap_or_else(|| Arc::new(Session::new(proxy.guard.clone())));
        Exchange { proxy: &proxy, request: &request, responder, session }.run();
    })
}

impl Exchange<'_> {
    fn run(&self) {
        let (body, session) = (&self.request.body, &self.session);
        if body.is_empty() {
            return self.forward(body, None);
        }
        if self.proxy.streams.take(self.request) {
            return self.responder.whole(202, &[], b"");
        }
        let message = match session.read_clients(body) {
            Ok(Some(message)) => message,
            Ok(None) => return self.forward(body, None),
            Err(refusal) => return self.answer(400, &refusal),
        };
        if session.may_ask() && self.proxy.of_clients.take(&message) {
            return self.responder.whole(202, &[], b"");
        }
        let call = self.proxy.guard.call(message["params"]["name"].as_str().unwrap_or_default(), Value::Null);
        if let Some(header) =
            disagreeing(&self.request.headers, &exact::plain(&message), call.callee.definition.as_ref())
        {
            let why = format!("the header {header} disagrees with the body");
            let refusal = session.refuse(&message["id"], HEADER_MISMATCH, &why);
            if !self.proxy.guard.options.watch {
                return self.answer(400, &refusal);
            }
        }
        match session.client_says(&message, self) {
            Route::Pass if self.responder.is_gone() => drop(session.abandon(Some(&message["id"]), "")),
            Route::Pass => self.forward(body, Some(&message)),
            Route::Replace(other) => self.forward(exact::to_text(&other).as_bytes(), Some(&message)),
            Route::Answer(answer) => self.answer(200, &answer),
            Route::Drop => self.responder.whole(202, &[], b""),
        }
    }

    /// As an event, if a question has turned the response into a stream.
    fn answer(&self, status: u16, message: &Value) {
        self.send(status, &web::content_type("application/json"), exact::to_text(message).as_bytes());
    }

    fn send(&self, status: u16, headers: &[(String, String)], body: &[u8]) {
        if self.responder.has_begun() {
            drop(self.responder.piece(&events::with_data(b"", body)))
        } else {
            self.responder.whole(status, headers, body)
        }
    }

    fn forward(&self, body: &[u8], message: Option<&Value>) {
        let ids: Vec<&Value> = message
            .iter()
            .flat_map(|it| it.as_array().map_or(std::slice::from_ref(*it), Vec::as_slice))
            .filter(|it| it["method"].is_string())
            .filter_map(|it| it.get("id"))
            .collect();
        let why = match self.relay(body) {
            // The client can open a stream again from its last event.
            Ok(true) => return,
            Ok(false) => String::new(),
            Err(why) => why,
        };
        let errors: Vec<Value> = ids
            .iter()
            .flat_map(|id| {
                self.session
                    .abandon(Some(id), if why.is_empty() { "the server ended its stream" } else { &why })
            })
            .collect();
        match (self.responder.has_begun(), why.is_empty()) {
            (true, _) => errors.iter().for_each(|error| self.answer(200, error)),
            (false, false) => self.answer(
                if errors.is_empty() { 502 } else { 200 },
                errors.first().unwrap_or(&error(&Value::Null, INTERNAL_ERROR, &why)),
            ),
            (false, true) => {}
        }
    }

    /// Returns whether responses may still come by another way.
    fn relay(&self, body: &[u8]) -> Result<bool, String> {
        let (request, is_gone) = (self.request, || self.responder.is_gone());
        let mut response =
            self.proxy.upstream.send(&request.method, &request.target, &request.headers, body, &is_gone)?;
        if let Some(id) = header(&response.headers, SESSION) {
            self.proxy.remember(id, &self.session);
        }
        if !response.is_stream() {
            let body = response.whole(&is_gone)?;
            self.send(response.status, &response.headers, self.judged(&body).as_deref().unwrap_or(&body));
            return Ok(response.status == 202);
        }
        self.responder.begin(response.status, &response.headers);
        let mut is_resumable = false;
        while let Some(event) =
            response.next_event(&is_gone).or_else(|why| if is_resumable { Ok(None) } else { Err(why) })?
        {
            let data = events::field(&event, "data");
            if events::field(&event, "event") == b"endpoint" {
                return super::legacy::serve(
                    self.proxy,
                    request,
                    self.responder,
                    response,
                    &String::from_utf8_lossy(&data),
                )
                .map(|()| false);
            }
            is_resumable |= !events::field(&event, "id").is_empty();
            self.responder.piece(
                &self.judged(&data).map_or(event.clone(), |other| events::with_data(&event, &other)),
            )?;
        }
        Ok(is_resumable)
    }

    /// What goes to the client in place of a server's message, if that cannot.
    fn judged(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let other = match self.session.read_servers(bytes) {
            Ok(message) => match self.session.server_says(&message?, self) {
                Route::Replace(other) => other,
                _ => return None,
            },
            Err(errors) => errors.into_iter().next().unwrap_or_else(|| {
                error(&Value::Null, INTERNAL_ERROR, "toolcanary refused a message of the server")
            }),
        };
        Some(exact::to_text(&other).into_bytes())
    }
}

impl Peers for Exchange<'_> {
    fn ask_server(&self, request: &Value, timeout: Duration) -> Option<Value> {
        let (started, client) = (Instant::now(), self.request);
        let mut headers: Vec<_> =
            client.headers.iter().filter(|(name, _)| !is_mirrored(name)).cloned().collect();
        if super::is_modern(request) {
            let call =
                self.proxy.guard.call(request["params"]["name"].as_str().unwrap_or_default(), Value::Null);
            headers.extend(mirrored_headers(request, call.callee.definition.as_ref()));
        }
        let is_late = || started.elapsed() > timeout;
        let mut response = self
            .proxy
            .upstream
            .send("POST", &client.target, &headers, exact::to_text(request).as_bytes(), &is_late)
            .ok()?;
        loop {
            let is_stream = response.is_stream();
            let bytes = if is_stream {
                events::field(&response.next_event(&is_late).ok()??, "data")
            } else {
                response.whole(&is_late).ok()?
            };
            let message = exact::parse(&String::from_utf8_lossy(&bytes))
                .filter(|it| it["id"] == request["id"] && it["method"].is_null());
            if message.is_some() || !is_stream {
                return message;
            }
        }
    }

    fn ask_client(&self, request: &Value, timeout: Duration) -> Option<Value> {
        self.responder.begin(200, &web::content_type("text/event-stream"));
        self.proxy
            .of_clients
            .ask(request, timeout, |bytes| self.responder.piece(&events::with_data(b"", bytes)).is_ok())
    }
}
