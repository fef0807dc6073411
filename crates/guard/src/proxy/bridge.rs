//! The proxy for a server behind HTTP and a client that starts commands.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::json;
use toolcanary_protocol::{HttpOptions, HttpTransport, Incoming, Message, Tool, Transport, exact};

use super::Session;
use super::duplex::Duplex;
use super::stdio::{client_outlet, read_client};
use crate::error::Error;
use crate::guard::Guard;

/// The transport cannot be woken, so a message from the client waits this long at most while a response is due.
const BUSY_TURN: Duration = Duration::from_millis(2);
const IDLE_TURN: Duration = Duration::from_millis(50);

/// Serves standard input and output until the client leaves or the server's session ends. Returns an exit status.
pub fn bridge(guard: &Arc<Guard>, url: &str, headers: Vec<(String, String)>) -> Result<i32, Error> {
    let mut transport = HttpTransport::new(url, HttpOptions { headers, dial: None })
        .map_err(|error| Error::Input(format!("--url: {error}")))?
        .exact();
    let (queue, outgoing) = mpsc::sync_channel::<Vec<u8>>(64);
    let to_server =
        Box::new(move |bytes: &[u8]| queue.send(bytes.to_vec()).map_err(|error| error.to_string()));
    let duplex = Duplex::new(Session::new(guard.clone()), client_outlet(), to_server);
    let reader = std::thread::spawn({
        let duplex = duplex.clone();
        move || read_client(&duplex)
    });
    loop {
        let (has_left, is_busy) = (reader.is_finished(), !duplex.session.is_idle() || duplex.is_deciding());
        let first = outgoing.recv_timeout(if is_busy || has_left { Duration::ZERO } else { IDLE_TURN }).ok();
        if has_left && !is_busy && first.is_none() {
            return Ok(0);
        }
        let mut sent = first
            .into_iter()
            .chain(outgoing.try_iter())
            .filter_map(|bytes| exact::parse(&String::from_utf8_lossy(&bytes)));
        match sent
            .try_for_each(|message| transport.send(&message))
            .and_then(|()| transport.receive(if is_busy { BUSY_TURN } else { Duration::ZERO }))
        {
            Ok(arrived) => {
                arrived.into_iter().for_each(|incoming| deliver(incoming, &duplex, &mut transport))
            }
            Err(error) => {
                duplex.of_server.give_up();
                duplex.tell_client(duplex.session.abandon(None, &error.to_string()));
                return Ok(1);
            }
        }
    }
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
        Incoming::Failed { id, error } => {
            return duplex.tell_client(duplex.session.abandon(Some(&id), &error.to_string()));
        }
        _ => {
            return duplex
                .tell_client(duplex.session.abandon(None, "the server sent a message that is too large"));
        }
    };
    // So that it knows which arguments to repeat in headers.
    let tools = message["result"]["tools"].as_array().into_iter().flatten();
    tools.filter_map(|tool| Tool::parse(tool.clone()).ok()).for_each(|tool| _ = transport.admit(&tool));
    message
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|key, value| key != "params" || !value.is_null()));
    message["jsonrpc"] = "2.0".into();
    duplex.server_sends(exact::to_text(&message).as_bytes());
}
