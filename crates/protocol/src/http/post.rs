//! One message on its way: the POST, and whatever else it takes to get the answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use toolcanary_http::headers::{Headers, overlay};
use toolcanary_http::{Error, Head, Request, Response};
use tracing::debug;

use super::endpoint::{Endpoint, Mode, SESSION, STOPPED_LISTENING, VERSION};
use super::event_stream::{Bookmark, Event};
use super::message_kind::MessageKind;
use super::mirror;
use crate::error::{BodyStart, HttpError};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::message::{INITIALIZED, Message};
use crate::transport::Incoming;

/// How long a message that gets no answer may keep later ones waiting, so that they arrive in order.
const ORDERING_TIMEOUT: Duration = Duration::from_secs(1);
/// How long later messages wait for a new session, which takes none before its handshake is over.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a stream that has given its answer gets to end, so that its connection can be kept.
const LINGER_TIMEOUT: Duration = Duration::from_secs(1);
/// How long the body of an HTTP error gets to end, before its status alone counts.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);
/// How long an open stream gets to name its endpoint.
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(5);
/// A dying process may close its listener a moment after its connections.
const DYING_TIME: Duration = Duration::from_millis(100);

/// Whether later messages wait for a [`Post`].
#[derive(Clone, Copy)]
enum Progress {
    Holding {
        until: Instant,
    },
    /// It is finding out whether the server speaks HTTP+SSE, which decides where they go.
    FallingBack,
    Waiting,
    /// It goes on only so that its connection can be used again.
    Answered,
}

/// What is to be done after one request.
enum Next {
    Stop,
    /// The server has named the address that takes messages.
    PostAgain,
    /// The stream was cut, and can be taken up from its bookmark.
    Resume,
    /// The first message was turned down, so look for HTTP+SSE. If that is not there, this refusal stands.
    FallBack(Vec<Incoming>),
    /// The server no longer knows this session.
    Renew(String),
    /// The server dropped the request, and may have died.
    CheckOnServer,
}

/// A message that is being sent. [`run`](Self::run) delivers its answer, or its failure, to the endpoint.
pub(super) struct Post {
    endpoint: Arc<Endpoint>,
    pub(super) kind: MessageKind,
    pub(super) body: Arc<[u8]>,
    /// The headers that repeat parts of the body.
    mirrored: Headers,
    progress: Mutex<Progress>,
}

impl Post {
    pub(super) fn new(
        endpoint: Arc<Endpoint>,
        kind: MessageKind,
        body: Arc<[u8]>,
        mirrored: Headers,
    ) -> Post {
        Post { endpoint, kind, body, mirrored, progress: Mutex::new(Progress::Waiting) }
    }

    pub(super) fn is_answered(&self) -> bool {
        matches!(*self.progress.lock(), Progress::Answered)
    }

    pub(super) fn holds_the_queue(&self) -> bool {
        match *self.progress.lock() {
            Progress::Holding { until } => Instant::now() < until,
            Progress::FallingBack => true,
            Progress::Waiting | Progress::Answered => false,
        }
    }

    /// Makes later messages wait, if no answer will show that this one has arrived.
    pub(super) fn hold_the_queue_if_needed(&self) {
        let holds = match self.kind {
            MessageKind::Initialized | MessageKind::OneWay => true,
            MessageKind::Raw => self.endpoint.is_mode_unknown(),
            _ => false,
        };
        let until = Instant::now() + ORDERING_TIMEOUT;
        self.advance_to(if holds { Progress::Holding { until } } else { Progress::Waiting });
    }

    pub(super) async fn run(&self) {
        let mut next = self.see_through().await;
        if let Next::Renew(ended) = &next {
            self.advance_to(Progress::Holding { until: Instant::now() + RENEWAL_TIMEOUT });
            if self.renew_session(ended).await {
                self.advance_to(Progress::Waiting);
                next = self.see_through().await;
            }
        }
        if let Next::Renew(_) = next {
            self.fail(HttpError::SessionEnded);
        }
    }

    /// Does all that the message needs within the current session.
    async fn see_through(&self) -> Next {
        let mut bookmark = Bookmark::default();
        let mut next = self.exchange(self.post_request(), &mut bookmark).await;
        loop {
            next = match next {
                Next::Stop | Next::Renew(_) => return next,
                Next::PostAgain => {
                    self.hold_the_queue_if_needed();
                    self.exchange(self.post_request(), &mut bookmark).await
                }
                Next::Resume => {
                    debug!(last_event = bookmark.last_id(), "taking up a stream that was cut");
                    sleep(bookmark.pause()).await;
                    self.exchange(self.endpoint.stream_request(&bookmark), &mut bookmark).await
                }
                Next::FallBack(refusal) => self.fall_back(refusal).await,
                Next::CheckOnServer => self.check_on_server().await,
            };
        }
    }

    fn post_request(&self) -> Request {
        let mut request = self.endpoint.request("POST", "application/json, text/event-stream");
        if let MessageKind::Reinitialize(_) = self.kind {
            request.headers.retain(|(name, _)| name != SESSION && name != VERSION);
        }
        request.headers.push(("Content-Type".to_owned(), "application/json".to_owned()));
        request.headers = overlay(request.headers, &self.mirrored);
        request.body = self.body.to_vec();
        if let Mode::Legacy(target) = &self.endpoint.state().mode {
            request.target.clone_from(target);
        }
        request
    }

    /// Sends the POST, or the GET that takes its stream up again, and reads the response.
    async fn exchange(&self, mut request: Request, bookmark: &mut Bookmark) -> Next {
        let mut response = match self.endpoint.client.send_and_follow(&mut request).await {
            Ok(response) => response,
            Err(error) => return self.without_answer(&request, Err(error), false).await,
        };
        if !response.head.is_success() {
            return self.turned_down(&request, response).await;
        }
        let is_initialize = matches!(self.kind, MessageKind::Initialize(_) | MessageKind::Reinitialize(_));
        // HTTP+SSE names its session in the endpoint's address.
        if is_initialize && is_post(&request) && !self.endpoint.is_legacy() {
            self.endpoint.state().session = response.head.header(SESSION).map(str::to_owned);
        }
        let is_stream = response.head.is_event_stream();
        let mut end = Ok(());
        if is_stream {
            match self.read_stream(&mut response, bookmark).await {
                Ok(Some(location)) => return self.switch_to_legacy(&request, response, &location),
                other => end = other.map(|_| ()),
            }
        } else if is_post(&request) {
            end = self.read_document(&mut response).await.map(|(messages, _)| self.deliver(messages));
        }
        if !self.is_answered() {
            let can_resume = is_stream && bookmark.last_id().is_some();
            return self.without_answer(&request, end.map(|()| &response.head), can_resume).await;
        }
        if is_stream && is_post(&request) {
            let _ = timeout(LINGER_TIMEOUT, self.linger(&mut response, bookmark)).await;
        }
        Next::Stop
    }

    /// Delivers a stream's messages up to the answer. Returns early with the endpoint, if it names one.
    async fn read_stream(
        &self,
        response: &mut Response,
        bookmark: &mut Bookmark,
    ) -> Result<Option<String>, Error> {
        while !self.is_answered()
            && let Some(event) = bookmark.next_event(response).await?
        {
            match event {
                Event::Endpoint(location) if self.endpoint.is_mode_unknown() => return Ok(Some(location)),
                event => self.deliver(self.kind.addressed(self.endpoint.messages_in(event))),
            }
        }
        Ok(None)
    }

    async fn linger(&self, response: &mut Response, bookmark: &mut Bookmark) {
        while let Ok(Some(event)) = bookmark.next_event(response).await {
            self.deliver(self.kind.addressed(self.endpoint.messages_in(event)));
        }
    }

    /// The messages in a body that is not a stream, and the body itself.
    async fn read_document(&self, response: &mut Response) -> Result<(Vec<Incoming>, Vec<u8>), Error> {
        let body = match response.read_to_end(MAX_MESSAGE_BYTES).await {
            Err(Error::TooLarge { .. }) => {
                return Ok((self.kind.addressed(vec![Incoming::TooLarge]), Vec::new()));
            }
            other => other?,
        };
        if matches!(self.kind, MessageKind::Initialized | MessageKind::OneWay) {
            return Ok((Vec::new(), body));
        }
        // The specification lets the body of an HTTP error be anything.
        let is_judged = self.kind.id().is_some() && response.head.is_success();
        let mut messages = self.endpoint.decode(&body, is_judged).unwrap_or_default();
        // HTTP says which request an error answers, and servers leave its id out or make one up.
        if let ([Incoming::Message(Message::Response { id, outcome: Err(_) })], Some(ours)) =
            (messages.as_mut_slice(), self.kind.id())
        {
            *id = ours.clone();
        }
        Ok((self.kind.addressed(messages), body))
    }

    /// The request was answered with an HTTP error.
    async fn turned_down(&self, request: &Request, mut response: Response) -> Next {
        let mut answers = Vec::new();
        let mut body = Vec::new();
        if is_post(request)
            && let Ok(Ok(document)) = timeout(ERROR_BODY_TIMEOUT, self.read_document(&mut response)).await
        {
            (answers, body) = document;
        }
        answers.retain(|incoming| self.kind.is_answer(incoming));
        let status = response.head.status;
        let session = request.header(SESSION);
        let body = self.endpoint.secrets().excerpt(&body);
        debug!(status, %body, "the server turned the request down");
        // A server that does not know the session has not run the request, so it can be sent again.
        if let (404, Some(session), MessageKind::Request(_)) = (status, session, &self.kind)
            && is_post(request)
            && self.endpoint.state().renews_sessions
        {
            return Next::Renew(session.to_owned());
        }
        let error = match status {
            // Servers quote a part of the key that they refuse, which would not be hidden.
            401 => HttpError::Denied { status, body: BodyStart::default() },
            403 => HttpError::Denied { status, body: BodyStart(body) },
            404 if session.is_some() || self.endpoint.is_legacy() => HttpError::SessionEnded,
            404 => HttpError::NotFound,
            _ => HttpError::Status { status, body: BodyStart(body) },
        };
        let is_raw = self.kind == MessageKind::Raw;
        let overrules_body = matches!(error, HttpError::Denied { .. } | HttpError::SessionEnded);
        let is_answered = !answers.is_empty() && (is_raw || !overrules_body);
        let may_be_legacy = match status {
            405 => true,
            404 => !is_answered,
            400 | 406 | 415 | 501 => !is_answered && !is_raw,
            _ => false,
        };
        let refusal = if is_answered { answers } else { self.kind.failure(error) };
        if may_be_legacy && is_post(request) && self.endpoint.is_mode_unknown() {
            return Next::FallBack(refusal);
        }
        self.conclude(refusal)
    }

    /// The request is over, was not turned down, and brought no answer. `end` has its head if nothing failed.
    async fn without_answer(&self, request: &Request, end: Result<&Head, Error>, can_resume: bool) -> Next {
        let is_legacy = self.endpoint.is_legacy();
        let head = match (&self.kind, end) {
            (_, Err(error)) if self.endpoint.is_gone(&error) => return self.close(STOPPED_LISTENING),
            (MessageKind::Initialized, _) if !is_legacy => {
                self.hold_the_queue_if_needed();
                self.endpoint.listen().await;
                return Next::Stop;
            }
            (MessageKind::Initialized | MessageKind::OneWay, _) => return Next::Stop,
            (_, Ok(_)) if is_legacy => return Next::Stop,
            (_, Ok(_) | Err(Error::Dropped)) if can_resume => return Next::Resume,
            (_, Err(Error::Dropped)) if self.endpoint.client.has_answered() => return Next::CheckOnServer,
            (_, Err(error)) => return self.fail(error.into()),
            (_, Ok(head)) => head,
        };
        let error = if head.is_event_stream() {
            Error::Dropped.into()
        } else if head.has_content_type("html") {
            HttpError::NotMcp { what: "a web page" }
        } else {
            HttpError::NotMcp { what: "something other than a JSON-RPC response" }
        };
        if self.kind == MessageKind::Raw {
            self.fail(error)
        } else if is_post(request) && self.endpoint.is_mode_unknown() {
            Next::FallBack(self.kind.failure(error))
        } else if head.status == 202 {
            // The answer may yet come on the GET stream.
            Next::Stop
        } else {
            self.fail(error)
        }
    }

    /// Looks for an HTTP+SSE stream at the same URL.
    async fn fall_back(&self, refusal: Vec<Incoming>) -> Next {
        debug!("the first message got no answer, so trying HTTP+SSE");
        self.advance_to(Progress::FallingBack);
        let mut request = self.endpoint.stream_request(&Bookmark::default());
        let was_wrong_method =
            matches!(refusal[..], [Incoming::Failed { error: HttpError::Status { status: 405, .. }, .. }]);
        match self.endpoint.client.send_and_follow(&mut request).await {
            Ok(mut response) if response.head.is_event_stream() => {
                if let Ok(Some(location)) = timeout(ENDPOINT_TIMEOUT, self.find_endpoint(&mut response)).await
                {
                    return self.switch_to_legacy(&request, response, &location);
                }
            }
            Ok(response) if let status @ (401 | 403) = response.head.status => {
                return self.fail(HttpError::Denied { status, body: BodyStart::default() });
            }
            Err(error @ Error::Denied { .. }) => return self.fail(error.into()),
            Err(error) if self.endpoint.is_gone(&error) => return self.close(STOPPED_LISTENING),
            // After any other refusal, the redirect is more likely a site's front page or login.
            Err(error) if error.is_about_a_redirect() && was_wrong_method => return self.fail(error.into()),
            _ => {}
        }
        self.conclude(refusal)
    }

    async fn find_endpoint(&self, response: &mut Response) -> Option<String> {
        let mut bookmark = Bookmark::default();
        loop {
            match bookmark.next_event(response).await.ok()?? {
                Event::Endpoint(location) if self.endpoint.is_mode_unknown() => return Some(location),
                event => self.endpoint.deliver(self.endpoint.messages_in(event)),
            }
        }
    }

    fn switch_to_legacy(&self, request: &Request, stream: Response, location: &str) -> Next {
        match self.endpoint.client.origin().resolve(&request.target, location) {
            Ok(target) => {
                if let Some(credentials) = self.endpoint.client.credentials() {
                    credentials.extend(&request.target, &target);
                }
                self.endpoint.state().mode = Mode::Legacy(target);
            }
            Err(error) => return self.fail(error.into()),
        }
        debug!("the server speaks HTTP+SSE");
        self.endpoint.listen_to_legacy(stream);
        Next::PostAgain
    }

    async fn check_on_server(&self) -> Next {
        self.advance_to(Progress::Waiting);
        sleep(DYING_TIME).await;
        let answer = self.endpoint.client.send(&self.endpoint.request("OPTIONS", "*/*")).await;
        if matches!(answer, Ok(_) | Err(Error::Denied { .. })) {
            return self.fail(Error::Dropped.into());
        }
        self.close("the server dropped a request, and answers no other")
    }

    /// Repeats the handshake, unless another message has done so meanwhile. Returns whether there is a new
    /// session.
    async fn renew_session(&self, ended: &str) -> bool {
        let _renewing = self.endpoint.renewal.lock().await;
        if self.endpoint.state().session.as_deref() != Some(ended) {
            return true;
        }
        let Some((id, text)) = self.endpoint.state().initialize.clone() else { return false };
        debug!("the server has ended the session, so starting a new one");
        let post = |kind, body| Post::new(self.endpoint.clone(), kind, body, Vec::new());
        let initialize = post(MessageKind::Reinitialize(id), text);
        initialize.see_through().await;
        if !initialize.is_answered() {
            // The next request is turned down too, and tries again.
            self.endpoint.state().session = Some(ended.to_owned());
            return false;
        }
        let text = format!(r#"{{"jsonrpc":"2.0","method":"{INITIALIZED}"}}"#);
        let initialized = post(MessageKind::Initialized, text.into_bytes().into());
        let _ = timeout(2 * ORDERING_TIMEOUT, initialized.see_through()).await;
        true
    }

    /// Passes on what came in the response to this message, and takes note of the answer.
    fn deliver(&self, mut messages: Vec<Incoming>) {
        // Under HTTP+SSE every answer comes on the stream. Some servers repeat it in the body.
        if self.endpoint.is_legacy() {
            return;
        }
        if let Some(answer) = messages.iter().find(|incoming| self.kind.is_answer(incoming)) {
            self.note_answer(answer);
        }
        if let MessageKind::Reinitialize(_) = self.kind {
            messages.retain(|incoming| !self.kind.is_answer(incoming));
        }
        self.endpoint.deliver(messages);
    }

    fn note_answer(&self, answer: &Incoming) {
        let mut state = self.endpoint.state();
        match (&self.kind, answer) {
            _ if self.is_answered() => return,
            (
                MessageKind::Initialize(_) | MessageKind::Reinitialize(_),
                Incoming::Message(Message::Response { outcome: Ok(result), .. }),
            ) => state.version = result["protocolVersion"].as_str().map(mirror::encode),
            // A refusal starts no session.
            (MessageKind::Reinitialize(_), _) => return,
            _ => {}
        }
        if self.kind != MessageKind::Raw {
            state.mode = Mode::Streamable;
        }
        self.advance_to(Progress::Answered);
    }

    fn advance_to(&self, progress: Progress) {
        let before = std::mem::replace(&mut *self.progress.lock(), progress);
        if let Progress::Holding { .. } | Progress::FallingBack = before {
            self.endpoint.changed.notify_one();
        }
    }

    fn close(&self, why: &str) -> Next {
        self.endpoint.close(why);
        Next::Stop
    }

    fn fail(&self, error: HttpError) -> Next {
        self.conclude(self.kind.failure(error))
    }

    fn conclude(&self, refusal: Vec<Incoming>) -> Next {
        if !matches!(self.kind, MessageKind::Reinitialize(_)) {
            self.endpoint.deliver(refusal);
        }
        Next::Stop
    }
}

fn is_post(request: &Request) -> bool {
    request.method == "POST"
}
