//! A server's URL and what is known of it, shared by all the tasks of one transport.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, oneshot};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use toolcanary_http::{Client, Error, HttpOptions, Request, Response};
use tracing::debug;

use super::event_stream::{Bookmark, Event};
use super::secrets::Secrets;
use crate::message::Message;
use crate::reader::decode_document;
use crate::transport::{Incoming, Violations};

pub(super) const SESSION: &str = "Mcp-Session-Id";
pub(super) const VERSION: &str = "MCP-Protocol-Version";

pub(super) const STOPPED_LISTENING: &str = "the server has stopped listening";

/// How long the first request waits for the GET stream, without which the server's questions are lost.
const OPENING_TIMEOUT: Duration = Duration::from_millis(500);

/// Which of the two HTTP transports the server speaks.
#[derive(Default, PartialEq)]
pub(super) enum Mode {
    #[default]
    Unknown,
    Streamable,
    /// HTTP+SSE, with the path and query that take messages.
    Legacy(String),
}

/// The part of an [`Endpoint`] that changes.
#[derive(Default)]
pub(super) struct State {
    pub(super) mode: Mode,
    pub(super) session: Option<String>,
    /// The value of `MCP-Protocol-Version`.
    pub(super) version: Option<String>,
    /// Messages are read as in [`exact`](crate::exact).
    pub(super) is_exact: bool,
    pub(super) renews_sessions: bool,
    /// The id and the text of the latest `initialize`, which starts a new session too.
    pub(super) initialize: Option<(serde_json::Value, Arc<[u8]>)>,
    pub(super) arrived: Vec<Incoming>,
    pub(super) violations: Violations,
    pub(super) is_closed: bool,
    listener: Option<AbortHandle>,
}

/// The server at one URL: the client that reaches it, the session, and what has arrived from it.
pub(super) struct Endpoint {
    pub(super) client: Client,
    secrets: Secrets,
    /// Wakes the transport's owner.
    pub(super) changed: Arc<Notify>,
    /// Held while a new session is being started.
    pub(super) renewal: tokio::sync::Mutex<()>,
    /// The URL's path and query.
    target: String,
    state: Mutex<State>,
}

impl Endpoint {
    pub(super) fn new(url: &str, options: HttpOptions) -> Result<Endpoint, Error> {
        let secrets = Secrets::new(&options.headers, url);
        let (client, target) = Client::new(url, options)?;
        Ok(Endpoint {
            client,
            secrets,
            changed: Arc::default(),
            renewal: tokio::sync::Mutex::default(),
            target,
            state: Mutex::default(),
        })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// What the user gave, and what the credentials have used so far.
    pub(super) fn secrets(&self) -> Secrets {
        self.secrets.and(self.client.credentials().map(|it| it.secrets()).unwrap_or_default())
    }

    pub(super) fn is_mode_unknown(&self) -> bool {
        self.state().mode == Mode::Unknown
    }

    pub(super) fn is_legacy(&self) -> bool {
        matches!(self.state().mode, Mode::Legacy(_))
    }

    /// A request without a body, in the current session.
    pub(super) fn request(&self, method: &str, accept: &str) -> Request {
        let state = self.state();
        let mut headers = vec![("Accept".to_owned(), accept.to_owned())];
        headers.extend(state.session.clone().map(|session| (SESSION.to_owned(), session)));
        headers.extend(state.version.clone().map(|version| (VERSION.to_owned(), version)));
        Request { method: method.to_owned(), target: self.target.clone(), headers, body: Vec::new() }
    }

    /// A request for an event stream, from the bookmark on.
    pub(super) fn stream_request(&self, bookmark: &Bookmark) -> Request {
        let mut request = self.request("GET", "text/event-stream");
        request.headers.extend(bookmark.last_id().map(|id| ("Last-Event-ID".to_owned(), id.to_owned())));
        request
    }

    /// Whether the error shows that a server which was there has stopped listening.
    pub(super) fn is_gone(&self, error: &Error) -> bool {
        self.client.has_answered() && error.is_failure_to_connect()
    }

    pub(super) fn close(&self, why: &str) {
        debug!(why, "the connection is closed");
        self.state().is_closed = true;
        self.changed.notify_one();
    }

    /// Hands things over to the transport's owner.
    pub(super) fn deliver(&self, mut arrived: Vec<Incoming>) {
        for incoming in &mut arrived {
            if let Incoming::Message(Message::Response { outcome: Err(error), .. }) = incoming {
                self.secrets().hide_in(error);
            }
        }
        self.state().arrived.extend(arrived);
        self.changed.notify_one();
    }

    /// The messages in a body, whose violations of the protocol count only if it `is_judged`.
    pub(super) fn decode(&self, bytes: &[u8], is_judged: bool) -> Option<Vec<Incoming>> {
        let state = &mut *self.state();
        let violations = if is_judged { &mut state.violations } else { &mut Violations::new() };
        decode_document(bytes, state.is_exact, violations)
    }

    pub(super) fn messages_in(&self, event: Event) -> Vec<Incoming> {
        match event {
            Event::Message(data) => self.decode(&data, true).unwrap_or_else(|| {
                crate::log::stray(&data);
                self.state().violations.insert("The server sent an event that is not a JSON-RPC message.");
                Vec::new()
            }),
            Event::Endpoint(_) => Vec::new(),
            Event::TooLarge => vec![Incoming::TooLarge],
        }
    }

    /// Opens the stream for whatever the server has to say of itself, in place of any earlier one.
    pub(super) async fn listen(self: &Arc<Self>) {
        let (opening, opened) = oneshot::channel();
        let task = tokio::spawn(self.clone().keep_listening(opening));
        self.stop_listening();
        self.state().listener = Some(task.abort_handle());
        let _ = timeout(OPENING_TIMEOUT, opened).await;
    }

    /// Reads the one stream of HTTP+SSE, with which the connection ends.
    pub(super) fn listen_to_legacy(self: &Arc<Self>, mut response: Response) {
        let this = self.clone();
        let task = tokio::spawn(async move {
            this.deliver_all(&mut response, &mut Bookmark::default()).await;
            this.close("the server ended its stream");
        });
        self.state().listener = Some(task.abort_handle());
    }

    pub(super) fn stop_listening(&self) {
        if let Some(task) = self.state().listener.take() {
            task.abort();
        }
    }

    /// `opening` is dropped once the first attempt has an answer.
    async fn keep_listening(self: Arc<Self>, opening: oneshot::Sender<()>) {
        let mut bookmark = Bookmark::default();
        let mut result = self.client.send_and_follow(&mut self.stream_request(&bookmark)).await;
        drop(opening);
        loop {
            match result {
                Ok(mut response) if response.head.is_event_stream() => {
                    self.deliver_all(&mut response, &mut bookmark).await;
                }
                // Where sessions are renewed, the server may be restarting. The next message will tell.
                Err(error) if self.is_gone(&error) && !self.state().renews_sessions => {
                    return self.close(STOPPED_LISTENING);
                }
                _ => return,
            }
            sleep(bookmark.pause()).await;
            result = self.client.send_and_follow(&mut self.stream_request(&bookmark)).await;
        }
    }

    async fn deliver_all(&self, response: &mut Response, bookmark: &mut Bookmark) {
        while let Ok(Some(event)) = bookmark.next_event(response).await {
            self.deliver(self.messages_in(event));
        }
    }
}
