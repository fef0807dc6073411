//! The proxy for a server behind HTTP and a client that starts commands.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::json;
use toolcanary_protocol::{
    Credentials, HttpOptions, HttpTransport, Incoming, Message, Tool, Transport, exact,
};

use super::duplex::Duplex;
use super::session::Session;
use super::stdio::{client_outlet, read_client};
use crate::error::Error;
use crate::guard::Guard;

/// How soon the bridge notices that the client has left, or that a call is decided. A message wakes it at
/// once.
const POLL_INTERVAL: Duration = Duration::from_millis(25);
const MAX_QUEUED_MESSAGES: usize = 64;

/// Serves standard input and output until the client leaves or the server is gone. Returns an exit status.
pub fn bridge(
    guard: &Arc<Guard>,
    url: &str,
    headers: Vec<(String, String)>,
    credentials: Option<Arc<dyn Credentials>>,
) -> Result<i32, Error> {
    let mut transport = HttpTransport::new(url, HttpOptions { headers, dial: None })
        .map_err(|error| Error::Input(format!("--url: {error}")))?
        .with_credentials(credentials)
        .exact()
        .renewing_sessions();
    let (queue, outgoing) = mpsc::sync_channel::<Vec<u8>>(MAX_QUEUED_MESSAGES);
    let wake = transport.waker();
    let to_server = Box::new(move |bytes: &[u8]| {
        queue.send(bytes.to_vec()).map_err(|error| error.to_string())?;
        wake();
        Ok(())
    });
    let duplex = Duplex::new(Session::new(guard.clone()), client_outlet(), to_server);
    let for_reader = duplex.clone();
    let reader = std::thread::spawn(move || read_client(&for_reader));
    loop {
        let is_over = reader.is_finished() && duplex.session.is_idle() && !duplex.is_deciding();
        let messages: Vec<Vec<u8>> = outgoing.try_iter().take(MAX_QUEUED_MESSAGES).collect();
        if is_over && messages.is_empty() {
            return Ok(0);
        }
        match send_and_receive(&mut transport, &messages) {
            Ok(arrived) => {
                for incoming in arrived {
                    deliver(incoming, &duplex, &mut transport);
                }
            }
            Err(error) => {
                duplex.of_server.give_up();
                duplex.abandon(None, &error.to_string());
                return Ok(1);
            }
        }
    }
}

fn send_and_receive(
    transport: &mut HttpTransport,
    messages: &[Vec<u8>],
) -> Result<Vec<Incoming>, toolcanary_protocol::Error> {
    for message in messages.iter().filter_map(|bytes| exact::parse(&String::from_utf8_lossy(bytes))) {
        transport.send(&message)?;
    }
    transport.receive(POLL_INTERVAL)
}

fn deliver(incoming: Incoming, duplex: &Arc<Duplex>, transport: &mut HttpTransport) {
    let mut message = match incoming {
        Incoming::Message(Message::Request { id, method, params }) => {
            json!({"id": id, "method": method, "params": params})
        }
        Incoming::Message(Message::Notification { method, params }) => {
            json!({"method": method, "params": params})
        }
        Incoming::Message(Message::Response { id, outcome: Ok(result) }) => {
            json!({"id": id, "result": result})
        }
        Incoming::Message(Message::Response { id, outcome: Err(error) }) => json!({"id": id, "error": error}),
        // The body has not been judged, so the client does not get it.
        Incoming::Failed { id, error } => {
            return duplex.abandon(Some(&id), &error.without_body().to_string());
        }
        _ => return duplex.abandon(None, "the server sent a message that is too large"),
    };
    // So that it knows which arguments to repeat in headers.
    let tools = message["result"]["tools"].as_array().into_iter().flatten();
    for tool in tools.filter_map(|tool| Tool::parse(tool.clone()).ok()) {
        let _ = transport.admit(&tool);
    }
    if let Some(fields) = message.as_object_mut() {
        fields.retain(|key, value| key != "params" || !value.is_null());
    }
    message["jsonrpc"] = "2.0".into();
    duplex.server_sends(exact::to_text(&message).as_bytes());
}
