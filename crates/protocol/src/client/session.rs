//! Matches responses to requests, answers the server meanwhile, and keeps deadlines.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::journal::Journal;
use super::{ClientOptions, answers};
use crate::error::{Error, HttpError};
use crate::limits::{MAX_MESSAGE_BYTES, MAX_MESSAGE_VALUES, MAX_NOTES};
use crate::log;
use crate::message::{METHOD_NOT_FOUND, Message, PARSE_ERROR, VERSION_KEY, integer};
use crate::revision::Revision;
use crate::transport::{Incoming, Transport};

/// The longest wait between two looks at `give_up`.
const GIVE_UP_INTERVAL: Duration = Duration::from_millis(25);

/// Far from the ids that servers pick, so that a server logging our answers is not taken to be replying.
const FIRST_ID: i64 = 1_000_001;

/// How long a real reply has to overrule an error that may have been meant for a notification.
const DOUBT_TIMEOUT: Duration = Duration::from_secs(1);

const TOO_LARGE: Error = Error::TooLarge { limit: MAX_MESSAGE_BYTES };
const TOO_MANY_VALUES: Error = Error::TooManyValues { limit: MAX_MESSAGE_VALUES };
const REQUEST_IN_2026: &str = "The server sent a request, which revision 2026-07-28 does not allow.";

/// A `result`, or an `error` member.
pub(super) type Outcome = Result<Value, Value>;

/// A request whose response has not been taken.
struct Pending {
    id: i64,
    settled: Option<Result<Outcome, Error>>,
    /// An error without an id, and when to accept it as this request's.
    doubtful: Option<(Value, Instant)>,
}

/// The JSON-RPC side of a connection: it numbers requests, and waits for their responses.
pub(super) struct Session {
    pub(super) transport: Box<dyn Transport>,
    pub(super) options: ClientOptions,
    pub(super) revision: Revision,
    pub(super) journal: Journal,
    next_id: i64,
    /// Oldest first. A response to any other request is dropped.
    pending: Vec<Pending>,
    /// Servers written without an SDK answer a notification with an error. That may still happen until a
    /// request with this id, or a later one, is answered.
    notified_before: Option<i64>,
    /// Likewise for a raw message, which any error without an id is then taken to answer.
    raw_before: Option<i64>,
}

impl Session {
    pub(super) fn new(transport: Box<dyn Transport>, options: ClientOptions) -> Self {
        Self {
            transport,
            options,
            revision: Revision::V2025_11_25,
            next_id: FIRST_ID,
            pending: Vec::new(),
            notified_before: None,
            raw_before: None,
            journal: Journal::default(),
        }
    }

    /// Sends a request and waits for its response.
    pub(super) fn exchange(
        &mut self,
        method: &str,
        params: Value,
        deadline: Instant,
    ) -> Result<Outcome, Error> {
        let id = self.send(method, params, deadline)?;
        let outcome = self.wait(id, deadline);
        self.pending.retain(|pending| pending.id != id);
        outcome
    }

    /// Sends a request and returns its id.
    pub(super) fn send(&mut self, method: &str, mut params: Value, deadline: Instant) -> Result<i64, Error> {
        if !self.revision.has_handshake() {
            self.add_meta(&mut params);
        }
        let id = self.next_id;
        self.next_id += 1;
        let mut request = json!({"jsonrpc": "2.0", "id": id, "method": method});
        if !params.is_null() {
            request["params"] = params;
        }
        loop {
            match self.transport.send(&request) {
                Ok(()) => break,
                Err(Error::NotReading) if Instant::now() < deadline => self.pump(deadline)?,
                Err(error) => return Err(error),
            }
        }
        log::sent(&request);
        self.journal.sent(id);
        self.pending.push(Pending { id, settled: None, doubtful: None });
        Ok(id)
    }

    pub(super) fn notify(&mut self, method: &str) -> Result<(), Error> {
        self.notified_before = Some(self.next_id);
        let notification = json!({"jsonrpc": "2.0", "method": method});
        log::sent(&notification);
        self.transport.send(&notification)
    }

    pub(super) fn send_raw(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.raw_before = Some(self.next_id);
        self.journal.expects_any_id = true;
        log::sent_raw(bytes);
        self.transport.send_raw(bytes)
    }

    /// Sends bytes as they are, and collects whatever comes of them.
    pub(super) fn exchange_raw(&mut self, bytes: &[u8], deadline: Instant) -> Result<Vec<Value>, Error> {
        self.send_raw(bytes)?;
        let mut arrived = Vec::new();
        loop {
            let mut is_over = false;
            let pumped = self.pump_watching(deadline, |incoming, journal| match incoming {
                // A late answer to an earlier call.
                Incoming::Message(Message::Response { id, .. }) if journal.is_ours(id) => {}
                Incoming::Message(message) => {
                    let is_response = matches!(message, Message::Response { .. });
                    // The last place is kept for the response.
                    if arrived.len() + usize::from(!is_response) < MAX_NOTES {
                        arrived.push(message.to_json());
                    }
                    is_over |= is_response;
                }
                Incoming::RawUnanswered => is_over = true,
                _ => {}
            });
            if !is_over {
                pumped?;
            }
            if is_over || Instant::now() >= deadline {
                return Ok(arrived);
            }
        }
    }

    /// Adds what each 2026 request must carry, keeping whatever the caller has put there.
    pub(super) fn add_meta(&self, params: &mut Value) {
        if !(params.is_null() || params.is_object()) {
            return;
        }
        if params["_meta"].is_null() {
            params["_meta"] = json!({});
        }
        let Value::Object(meta) = &mut params["_meta"] else { return };
        meta.entry(VERSION_KEY).or_insert(Revision::V2026_07_28.as_str().into());
        meta.entry("io.modelcontextprotocol/clientInfo").or_insert_with(answers::client_info);
        meta.entry("io.modelcontextprotocol/clientCapabilities")
            .or_insert_with(|| answers::capabilities_with_extensions(&self.options.roots));
    }

    /// Waits for the response to `id`. After a timeout the request is still pending.
    pub(super) fn wait(&mut self, id: i64, deadline: Instant) -> Result<Outcome, Error> {
        if let Some(outcome) = self.take(id, false) {
            return outcome;
        }
        loop {
            let mut pumped = self.pump(deadline);
            if pumped.is_ok() && Instant::now() >= deadline {
                pumped = Err(Error::Timeout);
            }
            if let Some(outcome) = self.take(id, pumped.is_err()) {
                return outcome;
            }
            pumped?;
        }
    }

    /// The response to `id`, if it has come. At the `last_chance`, a doubtful one will do.
    pub(super) fn take(&mut self, id: i64, last_chance: bool) -> Option<Result<Outcome, Error>> {
        let index = self.pending.iter().position(|pending| pending.id == id)?;
        let pending = &mut self.pending[index];
        let outcome = pending.settled.take().or_else(|| {
            let (error, _) = pending.doubtful.take_if(|(_, due)| last_chance || Instant::now() >= *due)?;
            Some(Ok(Err(error)))
        })?;
        self.pending.remove(index);
        Some(outcome)
    }

    pub(super) fn forget_all(&mut self) {
        self.pending.clear();
    }

    /// Receives once, waiting no later than `until`. Responses may have come even if this fails.
    pub(super) fn pump(&mut self, until: Instant) -> Result<(), Error> {
        self.pump_watching(until, |_, _| {})
    }

    /// Pumps, and shows each thing that arrives to `watch` first.
    fn pump_watching(
        &mut self,
        until: Instant,
        mut watch: impl FnMut(&Incoming, &Journal),
    ) -> Result<(), Error> {
        let giving_up = self.options.give_up.as_ref().is_some_and(|give_up| give_up());
        let wait = if giving_up { Duration::ZERO } else { until.saturating_duration_since(Instant::now()) };
        for incoming in self.transport.receive(wait.min(GIVE_UP_INTERVAL))? {
            log::received(&incoming);
            watch(&incoming, &self.journal);
            match incoming {
                Incoming::Message(Message::Response { id: Value::Null, outcome: Err(error) }) => {
                    self.place_unaddressed(error);
                }
                Incoming::Message(Message::Response { id, outcome }) => {
                    self.journal.answered(&id);
                    self.settle(&id, Ok(outcome));
                }
                Incoming::Failed { id, error: HttpError::TooLarge } => self.settle(&id, Err(TOO_LARGE)),
                Incoming::Failed { id, error: HttpError::TooManyValues } => {
                    self.settle(&id, Err(TOO_MANY_VALUES))
                }
                Incoming::Failed { id, error } => self.settle(&id, Err(error.into())),
                Incoming::RawUnanswered => {}
                Incoming::Message(Message::Request { id, method, params }) => {
                    self.answer(id, &method, &params)?
                }
                Incoming::Message(Message::Notification { method, .. }) => self.journal.notified(&method),
                Incoming::TooLarge => self.fail_oldest(TOO_LARGE),
                Incoming::TooManyValues => self.fail_oldest(TOO_MANY_VALUES),
            }
        }
        if giving_up { Err(Error::GaveUp) } else { Ok(()) }
    }

    fn unsettled(&mut self) -> impl DoubleEndedIterator<Item = &mut Pending> {
        self.pending.iter_mut().filter(|pending| pending.settled.is_none())
    }

    fn settle(&mut self, id: &Value, outcome: Result<Outcome, Error>) {
        let id = integer(id);
        let Some(pending) = self.unsettled().find(|pending| Some(pending.id) == id) else { return };
        pending.settled = Some(outcome);
        self.raw_before.take_if(|first| id >= Some(*first));
        self.notified_before.take_if(|first| id >= Some(*first));
    }

    /// An error without an id comes at once, so it belongs to the latest thing sent.
    fn place_unaddressed(&mut self, error: Value) {
        if self.raw_before.is_some() {
            return;
        }
        let in_doubt = self.notified_before.take().is_some() && error["code"] != PARSE_ERROR;
        match self.unsettled().next_back() {
            Some(pending) if in_doubt => pending.doubtful = Some((error, Instant::now() + DOUBT_TIMEOUT)),
            Some(pending) => pending.settled = Some(Ok(Err(error))),
            None => {}
        }
    }

    /// A dropped message has no known id. With a call and a ping pending, it is surely the call's reply.
    fn fail_oldest(&mut self, error: Error) {
        if let Some(pending) = self.unsettled().next() {
            pending.settled = Some(Err(error));
        }
    }

    fn answer(&mut self, id: Value, method: &str, params: &Value) -> Result<(), Error> {
        let is_our_own = self.journal.is_ours(&id);
        if !self.revision.has_handshake() && !is_our_own {
            self.journal.violations.insert(REQUEST_IN_2026);
        }
        let response = match answers::answer(method, params, &self.options) {
            Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            // The server logs what it reads. It would log our refusal too, which would pass for its reply.
            None if is_our_own => return Ok(()),
            None => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                json!({"jsonrpc": "2.0", "id": id, "error": error})
            }
        };
        log::sent(&response);
        match self.transport.send(&response) {
            // A server that asks without reading goes unanswered, rather than growing our queue.
            Err(Error::NotReading | Error::TooLarge { .. }) => Ok(()),
            sent => sent,
        }
    }
}
