//! A server that follows a script on its own thread.

use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write, pipe};
use std::time::Duration;

use serde_json::{Value, json};
use toolcanary_protocol::{Client, ClientOptions, Error, StdioTransport, Transport};

/// For waits that should end by themselves.
pub const LONG: Duration = Duration::from_secs(30);
/// For waits that should time out.
pub const SHORT: Duration = Duration::from_millis(60);

pub const MODERN: &str = "2026-07-28";

pub struct Peer {
    input: BufReader<PipeReader>,
    pub output: PipeWriter,
}

impl Peer {
    /// The next message, or `None` once the client has gone.
    pub fn next(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.input.read_line(&mut line).unwrap();
        if line.ends_with('\n') { Some(serde_json::from_str(&line).unwrap()) } else { None }
    }

    pub fn expect(&mut self, method: &str) -> Value {
        let message = self.next().unwrap();
        assert_eq!(message["method"], method);
        message
    }

    pub fn write(&mut self, text: impl AsRef<[u8]>) {
        self.output.write_all(text.as_ref()).unwrap();
    }

    pub fn send(&mut self, message: Value) {
        self.write(format!("{message}\n"));
    }

    pub fn reply(&mut self, request: &Value, result: Value) {
        self.send(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    }

    pub fn refuse(&mut self, request: &Value, error: Value) {
        self.send(json!({"jsonrpc": "2.0", "id": request["id"], "error": error}));
    }

    /// Expects a request, replies to it and returns its parameters.
    pub fn serve(&mut self, method: &str, result: Value) -> Value {
        let request = self.expect(method);
        self.reply(&request, result);
        request["params"].clone()
    }

    pub fn fail(&mut self, method: &str, error: Value) {
        let request = self.expect(method);
        self.refuse(&request, error);
    }

    /// Asks the client something and returns its response.
    pub fn ask(&mut self, method: &str) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": "asked", "method": method}));
        let response = self.next().unwrap();
        assert_eq!(response["id"], "asked");
        response
    }

    pub fn greet(&mut self, revision: &str) {
        if revision == MODERN {
            self.fail("initialize", unsupported(MODERN));
            self.serve("server/discover", discovery());
        } else {
            self.serve("initialize", greeting(revision));
            self.expect("notifications/initialized");
        }
    }

    pub fn ignore_the_rest(&mut self) {
        while self.next().is_some() {}
    }

    /// Writes `text` over and over, without reading, until the client has gone.
    pub fn flood(&mut self, text: &str) {
        let block = text.repeat(1000);
        while self.output.write_all(block.as_bytes()).is_ok() {}
    }
}

pub fn greeting(revision: &str) -> Value {
    json!({
        "protocolVersion": revision,
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "peer", "version": "1.2"},
        "instructions": "Be kind.",
    })
}

pub fn discovery() -> Value {
    json!({
        "resultType": "complete",
        "supportedVersions": [MODERN],
        "capabilities": {"tools": {}},
        "instructions": "Be kind.",
        "_meta": {"io.modelcontextprotocol/serverInfo": {"name": "peer", "version": "1.2"}},
    })
}

pub fn unsupported(supported: &str) -> Value {
    json!({"code": -32022, "message": "Unsupported protocol version", "data": {"supported": [supported]}})
}

pub fn error(code: i64) -> Value {
    json!({"code": code, "message": "no"})
}

pub fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// Runs both sides to their ends. A panic in either fails the test.
pub fn with_transport<T>(
    server: impl FnOnce(&mut Peer) + Send,
    client: impl FnOnce(Box<dyn Transport>) -> T,
) -> T {
    let (input, to_server) = pipe().unwrap();
    let (from_server, output) = pipe().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || server(&mut Peer { input: BufReader::new(input), output }));
        client(Box::new(StdioTransport::new(to_server.into(), from_server.into()).unwrap()))
    })
}

pub fn connect(timeout: Duration, server: impl FnOnce(&mut Peer) + Send) -> Result<Client, Error> {
    with_transport(server, |transport| Client::connect(transport, ClientOptions::default(), timeout))
}

pub fn talk_with(
    options: ClientOptions,
    server: impl FnOnce(&mut Peer) + Send,
    client: impl FnOnce(&mut Client),
) {
    with_transport(server, |transport| client(&mut Client::connect(transport, options, LONG).unwrap()));
}

/// Runs both sides after an ordinary handshake.
pub fn talk(server: impl FnOnce(&mut Peer) + Send, client: impl FnOnce(&mut Client)) {
    talk_in("2025-11-25", server, client);
}

pub fn talk_in(revision: &str, server: impl FnOnce(&mut Peer) + Send, client: impl FnOnce(&mut Client)) {
    let server = |peer: &mut Peer| {
        peer.greet(revision);
        server(peer);
    };
    talk_with(ClientOptions::default(), server, client);
}

/// The text of a call's reply.
pub fn call(client: &mut Client) -> String {
    client.call_tool("t", &json!({}), LONG).unwrap().text
}
