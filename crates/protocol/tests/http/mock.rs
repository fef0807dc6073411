//! A scripted HTTP server that records what it is asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};
use toolcanary_protocol::{Client, ClientOptions, Error, HttpError, HttpOptions, HttpTransport, Reply};

/// For waits that should end by themselves.
pub const LONG: Duration = Duration::from_secs(60);
/// For waits that should time out.
pub const SHORT: Duration = Duration::from_millis(200);

pub const TOKEN: &str = "decoy-token-1234";
pub const SESSION: &str = "session-1";

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub target: String,
    headers: Vec<(String, String)>,
    /// Null unless it is JSON.
    pub body: Value,
}

impl Request {
    pub fn read(input: &mut impl BufRead) -> Option<Request> {
        let mut lines = input.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let mut words = first.split(' ').map(str::to_owned);
        let method = words.next()?;
        let target = words.next()?;
        let headers = lines
            .filter_map(|line| line.split_once(": ").map(|(name, it)| (name.to_lowercase(), it.to_owned())))
            .collect();
        let mut request = Request { method, target, headers, body: Value::Null };
        let mut body = vec![0; request.header("content-length").map_or(0, |it| it.parse().unwrap())];
        input.read_exact(&mut body).ok()?;
        request.body = serde_json::from_slice(&body).unwrap_or_default();
        Some(request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    pub fn is_call(&self) -> bool {
        self.body["method"] == "tools/call"
    }

    pub fn result(&self, result: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.body["id"], "result": result})
    }

    /// The response of a plain server, whose every tool says "done".
    pub fn usual_response(&self) -> Value {
        self.result(match self.body["method"].as_str() {
            Some("initialize") => json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}),
            Some("tools/call") => json!({"content": [{"type": "text", "text": "done"}]}),
            _ => json!({}),
        })
    }
}

/// The server's side of a connection. A failure to write means that the client has gone.
pub struct Wire<'a>(pub &'a mut dyn Duplex);

pub trait Duplex: Read + Write {}
impl<T: Read + Write> Duplex for T {}

impl Wire<'_> {
    pub fn write(&mut self, text: &str) -> bool {
        self.0.write_all(text.as_bytes()).is_ok()
    }

    /// Each of `headers` ends with its line break.
    pub fn respond(&mut self, status: u16, headers: &str, body: &str) {
        let length = body.len();
        self.write(&format!(
            "HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
        ));
    }

    pub fn json(&mut self, status: u16, message: &Value) {
        self.respond(status, "Content-Type: application/json\r\n", &message.to_string());
    }

    pub fn open_stream(&mut self) {
        self.write("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n");
    }

    pub fn event(&mut self, message: &Value) {
        self.write(&format!("data: {message}\n\n"));
    }

    pub fn flood(&mut self, text: &str) {
        let block = text.repeat(4096);
        while self.write(&block) {}
    }

    /// Says nothing more until the client hangs up.
    pub fn stall(&mut self) {
        let _ = self.0.read(&mut [0]);
    }

    /// Answers as a Streamable HTTP server with a session and no GET stream.
    pub fn as_usual(&mut self, request: &Request) {
        match request.method.as_str() {
            "POST" if request.body["id"].is_null() || request.body["method"].is_null() => {
                self.respond(202, "", "");
            }
            "POST" => {
                let headers = format!("Content-Type: application/json\r\nMcp-Session-Id: {SESSION}\r\n");
                self.respond(200, &headers, &request.usual_response().to_string());
            }
            _ => self.respond(405, "", ""),
        }
    }
}

/// Takes one request on each connection, and stops listening when it is dropped.
pub struct Mock {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
    is_stopped: Arc<AtomicBool>,
    acceptor: Option<JoinHandle<()>>,
}

impl Mock {
    pub fn new(script: impl Fn(&Request, &mut Wire) + Send + Sync + 'static) -> Mock {
        Mock::behind(|stream| stream, script)
    }

    /// A server that departs from the usual only in how it answers `tools/call`.
    pub fn on_call(script: impl Fn(&Request, &mut Wire) + Send + Sync + 'static) -> Mock {
        Mock::new(
            move |request, wire| {
                if request.is_call() { script(request, wire) } else { wire.as_usual(request) }
            },
        )
    }

    /// `wrap` puts a layer such as TLS on each connection.
    pub fn behind<S: Duplex + Send + 'static>(
        wrap: impl Fn(TcpStream) -> S + Send + 'static,
        script: impl Fn(&Request, &mut Wire) + Send + Sync + 'static,
    ) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let is_stopped = Arc::new(AtomicBool::new(false));
        let script = Arc::new(script);
        let record = requests.clone();
        let stop = is_stopped.clone();
        let acceptor = thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !stop.load(Ordering::SeqCst)) {
                let mut stream = wrap(stream.unwrap());
                let script = script.clone();
                let record = record.clone();
                thread::spawn(move || {
                    let Some(request) = Request::read(&mut BufReader::new(&mut stream)) else { return };
                    record.lock().unwrap().push(request.clone());
                    script(&request, &mut Wire(&mut stream));
                });
            }
        });
        Mock { port, requests, is_stopped, acceptor: Some(acceptor) }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn connect(&self) -> Result<Client, Error> {
        connect(&self.url(), with_token(), ClientOptions::default())
    }

    pub fn client(&self) -> Client {
        self.connect().unwrap()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
        let _ = self.acceptor.take().map(JoinHandle::join);
    }
}

pub fn with_token() -> HttpOptions {
    HttpOptions { headers: vec![("Authorization".to_owned(), format!("Bearer {TOKEN}"))], dial: None }
}

pub fn connect(url: &str, http: HttpOptions, options: ClientOptions) -> Result<Client, Error> {
    Client::connect(Box::new(HttpTransport::new(url, http)?), options, LONG)
}

pub fn call(client: &mut Client) -> Result<Reply, Error> {
    client.call_tool("t", &json!({}), LONG)
}

#[track_caller]
pub fn http_error<T>(result: Result<T, Error>) -> HttpError {
    match result.err() {
        Some(Error::Http(error)) => error,
        other => panic!("expected an HTTP error, got {other:?}"),
    }
}
