//! The blocking face of MCP over HTTP: a queue of messages, and the runtime on which they are sent.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::task::{JoinHandle, yield_now};
use tokio::time::timeout;
use toolcanary_http::{Credentials, HttpOptions};

use super::endpoint::{Endpoint, VERSION};
use super::message_kind::MessageKind;
use super::mirror::{self, Mirrors};
use super::post::Post;
use crate::error::Error;
use crate::limits::{MAX_BACKLOG_BYTES, MAX_MESSAGE_BYTES, MAX_OPEN_REQUESTS};
use crate::message::{INITIALIZED, VERSION_KEY};
use crate::reader::exact;
use crate::tool::Tool;
use crate::transport::{Incoming, Transport, Violations};

/// How long closing waits for the server to hear that the session is over.
const FAREWELL_TIMEOUT: Duration = Duration::from_millis(500);

/// MCP over HTTP or HTTPS, in any revision. It connects with the first message, and only ever to the URL's
/// own origin or its proxy. Dropping it ends the session.
pub struct HttpTransport {
    endpoint: Arc<Endpoint>,
    /// Requests carry their own version, as they do from 2026 on.
    is_stateless: bool,
    mirrors: Mirrors,
    queue: VecDeque<Post>,
    queued_bytes: usize,
    /// Oldest first.
    under_way: Vec<(Arc<Post>, JoinHandle<()>)>,
    runtime: Runtime,
}

impl HttpTransport {
    /// Checks the URL and the headers.
    pub fn new(url: &str, options: HttpOptions) -> Result<HttpTransport, Error> {
        Ok(HttpTransport {
            endpoint: Arc::new(Endpoint::new(url, options)?),
            is_stateless: false,
            mirrors: Mirrors::default(),
            queue: VecDeque::new(),
            queued_bytes: 0,
            under_way: Vec::new(),
            runtime: toolcanary_http::runtime()?,
        })
    }

    /// For a relay: messages are sent and returned with the wrapped parts of [`exact`].
    pub fn exact(self) -> HttpTransport {
        self.endpoint.state().is_exact = true;
        self
    }

    /// When a request finds that its session has ended, starts a new one and sends the request once more.
    /// Not for a server under test, where a lost session is evidence.
    pub fn renewing_sessions(self) -> HttpTransport {
        self.endpoint.state().renews_sessions = true;
        self
    }

    /// Has each request carry these, unless the options have an `Authorization` header.
    pub fn with_credentials(self, credentials: Option<Arc<dyn Credentials>>) -> HttpTransport {
        if let Some(credentials) = credentials {
            self.endpoint.client.set_credentials(credentials);
        }
        self
    }

    /// A function with which another thread ends the current or the next wait in `receive`.
    pub fn waker(&self) -> impl Fn() + Send + Sync + use<> {
        let changed = self.endpoint.changed.clone();
        move || changed.notify_one()
    }

    fn enqueue(&mut self, kind: MessageKind, body: Arc<[u8]>, message: &Value) -> Result<(), Error> {
        let mut state = self.endpoint.state();
        if state.is_closed {
            // `receive` reports it, after whatever has arrived.
            return Ok(());
        } else if self.queued_bytes > MAX_BACKLOG_BYTES {
            return Err(Error::NotReading);
        } else if body.len() > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge { limit: MAX_MESSAGE_BYTES });
        }
        let version = message["params"]["_meta"][VERSION_KEY].as_str().map(mirror::encode);
        match &kind {
            MessageKind::Initialize(id) => {
                state.initialize = Some((id.clone(), body.clone()));
                state.session = None;
                state.version = None;
                self.is_stateless = false;
            }
            MessageKind::Request(_) if state.version.is_none() && version.is_some() => {
                state.version.clone_from(&version);
                self.is_stateless = true;
            }
            _ => {}
        }
        drop(state);
        let mut mirrored = if self.is_stateless { self.mirrors.headers(message) } else { Vec::new() };
        mirrored.extend(version.map(|version| (VERSION.to_owned(), version)));
        self.queued_bytes += body.len();
        self.queue.push_back(Post::new(self.endpoint.clone(), kind, body, mirrored));
        self.start_next();
        Ok(())
    }

    /// Starts the first queued message, unless it has to wait.
    fn start_next(&mut self) {
        self.under_way.retain(|(_, task)| !task.is_finished());
        if self.under_way.iter().any(|(post, _)| post.holds_the_queue()) {
            return;
        }
        let Some(post) = self.queue.pop_front().map(Arc::new) else { return };
        self.queued_bytes -= post.body.len();
        if self.under_way.len() >= MAX_OPEN_REQUESTS {
            let spent = self.under_way.iter().position(|(post, _)| post.is_answered());
            self.under_way.remove(spent.unwrap_or(0)).1.abort();
        }
        post.hold_the_queue_if_needed();
        let running = post.clone();
        let changed = self.endpoint.changed.clone();
        let task = self.runtime.spawn(async move {
            running.run().await;
            changed.notify_one();
        });
        self.under_way.push((post, task));
        if !self.queue.is_empty() {
            self.endpoint.changed.notify_one();
        }
    }

    /// Runs the tasks until something changes, and no longer than `wait`.
    fn advance(&mut self, wait: Duration) {
        self.start_next();
        self.runtime.block_on(async {
            // The tasks get a turn even if something has changed already.
            yield_now().await;
            let _ = timeout(wait, self.endpoint.changed.notified()).await;
        });
    }

    fn is_finishing_handshake(&self) -> bool {
        self.under_way.iter().any(|(post, task)| post.kind == MessageKind::Initialized && !task.is_finished())
    }
}

impl Transport for HttpTransport {
    fn send(&mut self, message: &Value) -> Result<(), Error> {
        let kind = match (message["method"].as_str(), message.get("id").cloned()) {
            (Some("initialize"), Some(id)) => MessageKind::Initialize(id),
            (Some(_), Some(id)) => MessageKind::Request(id),
            (Some(INITIALIZED), None) => MessageKind::Initialized,
            _ => MessageKind::OneWay,
        };
        self.enqueue(kind, exact::to_text(message).into_bytes().into(), message)
    }

    fn send_raw(&mut self, bytes: &[u8]) -> Result<(), Error> {
        // With headers that match it, a malformed body gets as far as the server's own parser.
        self.enqueue(MessageKind::Raw, bytes.into(), &serde_json::from_slice(bytes).unwrap_or_default())
    }

    fn receive(&mut self, wait: Duration) -> Result<Vec<Incoming>, Error> {
        if !self.endpoint.state().is_closed {
            self.advance(wait);
        }
        let mut state = self.endpoint.state();
        if state.is_closed && state.arrived.is_empty() {
            return Err(Error::Closed);
        }
        Ok(std::mem::take(&mut state.arrived))
    }

    /// An HTTP server answers all that it reads, so a silent one is only slow.
    fn has_unread_input(&self) -> bool {
        self.endpoint.is_legacy() || self.under_way.iter().any(|(_, task)| !task.is_finished())
    }

    fn mirrors_arguments(&self) -> bool {
        self.is_stateless
    }

    fn admit(&mut self, tool: &Tool) -> Result<(), &'static str> {
        if self.is_stateless { self.mirrors.learn(tool) } else { Ok(()) }
    }

    fn take_violations(&mut self) -> Violations {
        std::mem::take(&mut self.endpoint.state().violations)
    }

    fn close(&mut self) {
        let started = Instant::now();
        let time_left = |allowed: Duration| allowed.saturating_sub(started.elapsed());
        self.queue.clear();
        while self.is_finishing_handshake() && !time_left(FAREWELL_TIMEOUT / 2).is_zero() {
            self.advance(time_left(FAREWELL_TIMEOUT / 2));
        }
        for (_, task) in self.under_way.drain(..) {
            task.abort();
        }
        self.endpoint.stop_listening();
        let was_closed = std::mem::replace(&mut self.endpoint.state().is_closed, true);
        if !was_closed && self.endpoint.state().session.is_some() {
            let mut request = self.endpoint.request("DELETE", "*/*");
            let farewell = self.endpoint.client.send_and_follow(&mut request);
            let _ = self.runtime.block_on(async { timeout(time_left(FAREWELL_TIMEOUT), farewell).await });
        }
    }
}

impl Drop for HttpTransport {
    fn drop(&mut self) {
        self.close();
    }
}
