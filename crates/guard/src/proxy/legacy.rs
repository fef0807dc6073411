//! The proxy for HTTP+SSE, where one stream carries all that the server says, and names the address that
//! takes the client's messages.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::duplex::Duplex;
use super::http::Proxy;
use super::session::Session;
use crate::web::{Request, Responder, Response, events};

const POST_TIMEOUT: Duration = Duration::from_secs(60);

type Headers = Arc<Mutex<Vec<(String, String)>>>;

/// The open streams, by the address that takes their messages, each with its client's latest headers.
#[derive(Default)]
pub(super) struct Streams(Mutex<HashMap<String, (Arc<Duplex>, Headers)>>);

/// The address without percent-encoding, since clients write a query in their own ways.
fn key_of(target: &str) -> String {
    toolcanary_text::encodings::percent_decoded(target)
}

impl Streams {
    /// Passes the request on if it is a message for one of the streams, and says whether it was.
    pub fn take(&self, request: &Request) -> bool {
        let Some((duplex, headers)) = self.0.lock().get(&key_of(&request.target)).cloned() else {
            return false;
        };
        headers.lock().clone_from(&request.headers);
        duplex.client_sends(&request.body);
        true
    }
}

/// Carries the rest of a stream that has just named its `endpoint`.
pub(super) fn serve(
    proxy: &Arc<Proxy>,
    request: &Request,
    responder: &Arc<Responder>,
    mut response: Response,
    endpoint: &str,
) -> Result<(), String> {
    // An absolute address would lead the client past the guard.
    let target = proxy.upstream.target_of(&request.target, endpoint)?;
    proxy.upstream.extend_credentials(&request.target, &target);
    let headers = Headers::default();
    let to_server = {
        let proxy = proxy.clone();
        let target = target.clone();
        let headers = headers.clone();
        move |bytes: &[u8]| {
            let headers = headers.lock().clone();
            let started = Instant::now();
            let is_late = || started.elapsed() > POST_TIMEOUT;
            match proxy.upstream.send("POST", &target, &headers, bytes, &is_late)?.status {
                200..300 => Ok(()),
                status => Err(format!("the server answered with HTTP status {status}")),
            }
        }
    };
    let client = responder.clone();
    let to_client = move |bytes: &[u8]| client.piece(&events::with_data(b"", bytes));
    let duplex = Duplex::new(Session::new(proxy.guard.clone()), Box::new(to_client), Box::new(to_server));
    proxy.streams.0.lock().insert(key_of(&target), (duplex.clone(), headers));
    let mut carry = || -> Result<(), String> {
        responder.piece(&events::with_data(b"event: endpoint\n", target.as_bytes()))?;
        while let Some(event) = response.next_event(&|| responder.is_gone())? {
            match events::field(&event, "data") {
                data if data.is_empty() => responder.piece(&event)?,
                _ if events::field(&event, "event") == b"endpoint" => {}
                data => duplex.server_sends(&data),
            }
        }
        Ok(())
    };
    let why = carry().err().unwrap_or_else(|| "the server ended its stream".to_owned());
    proxy.streams.0.lock().remove(&key_of(&target));
    duplex.of_server.give_up();
    duplex.of_client.give_up();
    duplex.abandon(None, &why);
    Ok(())
}
