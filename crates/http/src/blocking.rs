//! The client for code that blocks. The thread that waits also does the reading and writing.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::runtime::Runtime;
use tokio::time::{Instant, timeout, timeout_at};

use crate::client::{Client, HttpOptions, Response};
use crate::error::Error;
use crate::headers::{Headers, header};
use crate::message::{Head, Request};

/// How much of a body [`http_exchange`] returns.
pub const MAX_REPLY_BYTES: usize = 64 << 10;

/// How long [`http_exchange`] gives an event stream for its first event.
const FIRST_EVENT_TIMEOUT: Duration = Duration::from_millis(250);
const GIVE_UP_INTERVAL: Duration = Duration::from_millis(100);

/// Says when to stop waiting. It is asked ten times a second, and whenever something has arrived.
pub type GiveUp<'a> = &'a dyn Fn() -> bool;

/// A client for one origin that hands each response over as it comes. It can be used from many threads at
/// once, and follows no redirect.
pub struct HttpRelay {
    client: Client,
    runtime: Arc<Runtime>,
}

impl HttpRelay {
    /// Checks the URL and the headers.
    pub fn new(url: &str, options: HttpOptions) -> Result<Self, Error> {
        let (client, _) = Client::new(url, options)?;
        Ok(Self { client, runtime: Arc::new(runtime()?) })
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Sends a request, and waits for the response's head.
    pub fn send(&self, request: &Request, give_up: GiveUp) -> Result<HttpStream, Error> {
        let response = wait(&self.runtime, give_up, self.client.send(request))?;
        Ok(HttpStream { response, runtime: self.runtime.clone() })
    }
}

/// A [`Response`] that is read with blocking calls.
pub struct HttpStream {
    response: Response,
    runtime: Arc<Runtime>,
}

impl HttpStream {
    pub fn head(&self) -> &Head {
        &self.response.head
    }

    /// See [`Response::read`].
    pub fn read(&mut self, give_up: GiveUp) -> Result<Option<Bytes>, Error> {
        wait(&self.runtime, give_up, self.response.read())
    }

    /// See [`Response::read_to_end`].
    pub fn read_to_end(&mut self, limit: usize, give_up: GiveUp) -> Result<Vec<u8>, Error> {
        wait(&self.runtime, give_up, self.response.read_to_end(limit))
    }

    /// See [`Response::next_event`].
    pub fn next_event(&mut self, limit: usize, give_up: GiveUp) -> Result<Option<Vec<u8>>, Error> {
        wait(&self.runtime, give_up, self.response.next_event(limit))
    }
}

fn wait<T>(
    runtime: &Runtime,
    give_up: GiveUp,
    future: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let mut future = pin!(future);
    loop {
        let result = runtime.block_on(async { timeout(GIVE_UP_INTERVAL, &mut future).await });
        if give_up() {
            return Err(Error::GaveUp);
        }
        if let Ok(output) = result {
            return output;
        }
    }
}

/// A runtime without threads of its own, for a [`Client`].
pub fn runtime() -> Result<Runtime, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| Error::Setup { cause: error.to_string() })
}

/// The start of a response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpReply {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Headers,
    /// At most [`MAX_REPLY_BYTES`]. Of an event stream, what had come with the first event.
    pub body: Vec<u8>,
}

impl HttpReply {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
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
    let mut deadline = Instant::now() + timeout;
    let (client, target) = Client::new(url, options.clone())?;
    let headers = headers.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    let request = Request { method: method.to_owned(), target, headers, body: body.to_vec() };
    runtime()?.block_on(async {
        let mut response =
            timeout_at(deadline, client.send(&request)).await.map_err(|_| Error::Timeout)??;
        let is_stream = response.head.is_event_stream();
        if is_stream {
            deadline = deadline.min(Instant::now() + FIRST_EVENT_TIMEOUT);
        }
        let mut body = Vec::new();
        // Once there is a head, it does not matter how the rest ends.
        while let Ok(Ok(Some(bytes))) = timeout_at(deadline, response.read()).await {
            body.extend_from_slice(&bytes);
            let ends_an_event = body.ends_with(b"\n\n") || body.ends_with(b"\r\n\r\n");
            if body.len() >= MAX_REPLY_BYTES || (is_stream && ends_an_event) {
                break;
            }
        }
        body.truncate(MAX_REPLY_BYTES);
        Ok(HttpReply { status: response.head.status, headers: response.head.headers.clone(), body })
    })
}
