//! The proxy for a server behind HTTP. It has the server's own paths.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use toolcanary_http::headers::header;
use toolcanary_protocol::{Credentials, exact, mirrored_headers};

use super::duplex::Questions;
use super::headers::{HEADER_MISMATCH, disagreeing, is_mirrored};
use super::legacy::Streams;
use super::messages::{INTERNAL_ERROR, error, is_modern};
use super::parties::Peers;
use super::session::{Route, Session};
use crate::callee::Callee;
use crate::error::Error;
use crate::guard::Guard;
use crate::web::{self, Listener, Request, Responder, Upstream, events};

const SESSION: &str = "mcp-session-id";
const MAX_SESSIONS: usize = 256;

/// How a server's response ended, if nothing failed.
enum Relayed {
    /// Requests that it did not answer will get no answer.
    Over,
    /// Answers may still come on another stream, or on this one when the client opens it again.
    MayGoOn,
}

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

    fn callee_of(&self, message: &Value) -> Arc<Callee> {
        self.guard.server.callee(message["params"]["name"].as_str().unwrap_or_default(), &self.guard.policy)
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
struct ClientRequest<'a> {
    proxy: &'a Arc<Proxy>,
    request: &'a Request,
    responder: &'a Arc<Responder>,
    session: Arc<Session>,
}

/// Serves Streamable HTTP and HTTP+SSE until the process is told to end. `headers` and `credentials`
/// are added to each request.
pub fn serve_http(
    guard: &Arc<Guard>,
    mut listener: Listener,
    url: &str,
    headers: Vec<(String, String)>,
    credentials: Option<Arc<dyn Credentials>>,
) -> Result<(), Error> {
    // Whoever connects would act as this user.
    if !headers.is_empty() || credentials.is_some() {
        listener.make_private();
    }
    let upstream = Upstream::new(url, headers).map_err(|why| Error::Input(format!("--url: {why}")))?;
    let proxy = Arc::new(Proxy {
        guard: guard.clone(),
        upstream: upstream.with_credentials(credentials),
        streams: Streams::default(),
        sessions: Mutex::default(),
        of_clients: Questions::default(),
    });
    listener.serve(move |mut request, responder| {
        request.target = proxy.upstream.own_or(&request.target);
        let known = request.header(SESSION).and_then(|id| proxy.session(id));
        let session = known.unwrap_or_else(|| Arc::new(Session::new(proxy.guard.clone())));
        ClientRequest { proxy: &proxy, request: &request, responder, session }.run();
    })
}

impl ClientRequest<'_> {
    fn run(&self) {
        let body = &self.request.body;
        let session = &self.session;
        if body.is_empty() {
            return self.forward(body, &Value::Null);
        }
        if self.proxy.streams.take(self.request) {
            return self.responder.whole(202, &[], b"");
        }
        let message = match session.read_clients(body) {
            Ok(Some(message)) => message,
            Ok(None) => return self.forward(body, &Value::Null),
            Err(refusal) => return self.answer(400, &refusal),
        };
        if session.may_ask() && self.proxy.of_clients.take(&message) {
            return self.responder.whole(202, &[], b"");
        }
        let tool = self.proxy.callee_of(&message);
        if let Some(header) =
            disagreeing(&self.request.headers, &exact::plain(&message), tool.definition.as_ref())
        {
            let why = format!("the header {header} disagrees with the body");
            let refusal = session.refuse(&message["id"], HEADER_MISMATCH, &why);
            if !self.proxy.guard.options.watch {
                return self.answer(400, &refusal);
            }
        }
        match session.client_says(&message, self) {
            Route::Pass if self.responder.is_gone() => {
                session.abandon(Some(&message["id"]), "");
            }
            Route::Pass => self.forward(body, &message),
            Route::Replace(other) => self.forward(exact::to_text(&other).as_bytes(), &message),
            Route::Answer(answer) => self.answer(200, &answer),
            Route::Drop => self.responder.whole(202, &[], b""),
        }
    }

    fn answer(&self, status: u16, message: &Value) {
        self.send(status, &web::content_type("application/json"), exact::to_text(message).as_bytes());
    }

    /// Sends the body as the response, or as an event if a question has turned the response into a stream.
    fn send(&self, status: u16, headers: &[(String, String)], body: &[u8]) {
        if self.responder.has_begun() {
            let _ = self.responder.piece(&events::with_data(b"", body));
        } else {
            self.responder.whole(status, headers, body);
        }
    }

    /// Passes the body on, and answers each request in `message` that the server leaves unanswered.
    fn forward(&self, body: &[u8], message: &Value) {
        let failure = match self.relay(body) {
            Ok(Relayed::MayGoOn) => return,
            Ok(Relayed::Over) => None,
            Err(why) => Some(why),
        };
        let why = failure.as_deref().unwrap_or("the server ended its stream");
        let messages = message.as_array().map_or(std::slice::from_ref(message), Vec::as_slice);
        let ids = messages.iter().filter(|it| it["method"].is_string()).filter_map(|it| it.get("id"));
        let errors: Vec<Value> = ids.flat_map(|id| self.session.abandon(Some(id), why)).collect();
        if self.responder.has_begun() {
            for error in &errors {
                self.answer(200, error);
            }
        } else if failure.is_some() {
            match errors.first() {
                Some(error) => self.answer(200, error),
                None => self.answer(502, &error(&Value::Null, INTERNAL_ERROR, why)),
            }
        }
    }

    fn relay(&self, body: &[u8]) -> Result<Relayed, String> {
        let Request { method, target, headers, .. } = self.request;
        let is_gone = || self.responder.is_gone();
        let mut response = self.proxy.upstream.send(method, target, headers, body, &is_gone)?;
        if let Some(id) = header(&response.headers, SESSION) {
            self.proxy.remember(id, &self.session);
        }
        if !response.is_stream() {
            let body = response.whole(&is_gone)?;
            self.send(response.status, &response.headers, self.judged(&body).as_deref().unwrap_or(&body));
            return Ok(if response.status == 202 { Relayed::MayGoOn } else { Relayed::Over });
        }
        self.responder.begin(response.status, &response.headers);
        let mut is_resumable = false;
        loop {
            let event = match response.next_event(&is_gone) {
                Ok(Some(event)) => event,
                _ if is_resumable => return Ok(Relayed::MayGoOn),
                Ok(None) => return Ok(Relayed::Over),
                Err(why) => return Err(why),
            };
            let data = events::field(&event, "data");
            if events::field(&event, "event") == b"endpoint" {
                let endpoint = String::from_utf8_lossy(&data);
                super::legacy::serve(self.proxy, self.request, self.responder, response, &endpoint)?;
                return Ok(Relayed::Over);
            }
            is_resumable |= !events::field(&event, "id").is_empty();
            match self.judged(&data) {
                Some(other) => self.responder.piece(&events::with_data(&event, &other))?,
                None => self.responder.piece(&event)?,
            }
        }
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

impl Peers for ClientRequest<'_> {
    fn ask_server(&self, request: &Value, timeout: Duration) -> Option<Value> {
        let started = Instant::now();
        let client = self.request;
        let mut headers: Vec<_> =
            client.headers.iter().filter(|(name, _)| !is_mirrored(name)).cloned().collect();
        if is_modern(request) {
            headers.extend(mirrored_headers(request, self.proxy.callee_of(request).definition.as_ref()));
        }
        let is_late = || started.elapsed() > timeout;
        let body = exact::to_text(request).into_bytes();
        let mut response =
            self.proxy.upstream.send("POST", &client.target, &headers, &body, &is_late).ok()?;
        loop {
            let is_stream = response.is_stream();
            let bytes = if is_stream {
                events::field(&response.next_event(&is_late).ok()??, "data")
            } else {
                response.whole(&is_late).ok()?
            };
            match exact::parse(&String::from_utf8_lossy(&bytes)) {
                Some(it) if it["id"] == request["id"] && it["method"].is_null() => return Some(it),
                _ if is_stream => {}
                _ => return None,
            }
        }
    }

    fn ask_client(&self, request: &Value, timeout: Duration) -> Option<Value> {
        self.responder.begin(200, &web::content_type("text/event-stream"));
        let send = |bytes: &[u8]| self.responder.piece(&events::with_data(b"", bytes)).is_ok();
        self.proxy.of_clients.ask(request, timeout, send)
    }
}
