//! The official SDKs' own HTTP servers, which `scripts/setup` installs.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use toolcanary_http::http_exchange;
use toolcanary_protocol::{Client, ClientOptions, Error, HttpOptions, Revision, malformed_messages};

use crate::mock::{LONG, connect};

struct Server {
    child: Child,
    url: String,
}

impl Server {
    /// `sdk` is `node`, or the name of a Python environment.
    fn start(sdk: &str, mode: &str) -> Server {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
        let installed = repository.join("target/test-env");
        let (program, script) = match sdk {
            "node" => ("node".into(), "fixtures/http/harmless.mjs"),
            _ => (installed.join(sdk).join("bin/python"), "fixtures/http/harmless.py"),
        };
        let read = |folder: &Path| std::fs::read(folder.join(script)).ok();
        assert!(read(&installed) == read(repository), "{script} is missing or has changed: run scripts/test");
        let mut command = Command::new(program);
        command.arg(installed.join(script)).arg(mode).env("PORT", "0").stdout(Stdio::piped());
        let mut server = Server { child: command.spawn().unwrap(), url: String::new() };
        let mut port = String::new();
        BufReader::new(server.child.stdout.as_mut().unwrap()).read_line(&mut port).unwrap();
        let port: u16 = port.trim().parse().expect("the server did not start");
        server.url = format!("http://127.0.0.1:{port}/{}", if mode == "sse" { "sse" } else { "mcp" });
        server
    }

    fn client(&self, options: ClientOptions) -> Client {
        let options = ClientOptions { roots: vec!["/notes".into()], ..options };
        connect(&self.url, HttpOptions::default(), options).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text(client: &mut Client, name: &str, arguments: Value) -> String {
    let reply = client.call_tool(name, &arguments, LONG).unwrap();
    assert!(!reply.is_error, "{name}: {}", reply.text);
    reply.text
}

fn repeat(client: &mut Client, piece: &str, times: usize) {
    assert!(text(client, "repeat", json!({"text": piece, "times": times})) == piece.repeat(times));
}

fn use_everything(client: &mut Client) {
    assert_eq!(client.server().name, "harmless");
    let tools = client.list_tools(LONG).unwrap().tools;
    assert_eq!(tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["repeat", "first_root"]);
    for times in 0..20 {
        repeat(client, "é\r\n", times);
    }
    repeat(client, "long reply ", 200_000);
    repeat(client, &"long request ".repeat(50_000), 1);
    assert!(client.call_tool("repeat", &json!({"text": 7}), LONG).unwrap().is_error);
    client.ping(LONG).unwrap();

    let templates = client.list_resource_templates(LONG).unwrap().tools;
    assert_eq!(templates[0].name, "resource:greeting://to/{name}");
    assert_eq!(templates[0].input_schema["required"], json!(["name"]));
    let prompts = client.list_prompts(LONG).unwrap().tools;
    assert_eq!(prompts[0].name, "prompt:review");
    assert_eq!(prompts[0].input_schema["required"], json!(["code"]));
    assert_eq!(client.list_resources(LONG).unwrap().entries[0]["uri"], "info://about");
    use_template_and_prompt(client);
    assert_eq!(client.take_violations(), [""; 0]);
}

fn use_template_and_prompt(client: &mut Client) {
    assert_eq!(text(client, "resource:greeting://to/{name}", json!({"name": "Ada"})), "Hello, Ada.");
    assert_eq!(text(client, "prompt:review", json!({"code": "this"})), "Review this.");
}

fn survive_malformed_messages(server: &Server, options: &ClientOptions) {
    let mut client = server.client(options.clone());
    let mut answered = 0;
    for malformed in malformed_messages(client.revision()) {
        println!("{}", malformed.name);
        if malformed.before_handshake {
            client = server.client(ClientOptions { opening: Some(malformed.bytes), ..options.clone() });
        } else {
            answered += client.send_raw(&malformed.bytes, Duration::from_millis(100)).unwrap().len();
        }
        repeat(&mut client, malformed.name, 2);
    }
    assert!(answered > 0);
}

fn check(sdk: &str, mode: &str, revision: Revision) {
    let server = Server::start(sdk, mode);
    let discover_first = revision == Revision::V2026_07_28;
    let options = ClientOptions { discover_first, ..ClientOptions::default() };
    let mut client = server.client(options.clone());
    assert_eq!(client.revision(), revision);
    use_everything(&mut client);
    // In the other modes a server has no way to ask.
    if matches!(mode, "streamable" | "sse") && !discover_first {
        assert_eq!(text(&mut client, "first_root", json!({})), "file:///notes");
        client.ping(LONG).unwrap();
        assert_eq!(client.take_notifications(), ["notifications/tools/list_changed"]);
    }
    use_template_and_prompt(&mut server.client(options.clone()));
    survive_malformed_messages(&server, &options);

    drop(server);
    assert!(matches!(client.ping(LONG), Err(Error::Closed)));
}

macro_rules! servers {
    ($($name:ident: $sdk:literal $mode:literal $revision:ident,)*) => {$(
        #[test]
        fn $name() {
            check($sdk, $mode, Revision::$revision);
        }
    )*};
}

servers! {
    node_1_with_sessions: "node" "streamable" V2025_11_25,
    node_1_with_sessions_and_json: "node" "json" V2025_11_25,
    node_1_stateless: "node" "stateless" V2025_11_25,
    node_1_stateless_with_json: "node" "stateless-json" V2025_11_25,
    node_1_over_sse: "node" "sse" V2025_11_25,
    node_2_with_a_handshake: "node" "v2" V2025_11_25,
    node_2_without_a_handshake: "node" "v2" V2026_07_28,
    python_1_with_sessions: "mcp1" "streamable" V2025_11_25,
    python_1_with_sessions_and_json: "mcp1" "json" V2025_11_25,
    python_1_stateless: "mcp1" "stateless" V2025_11_25,
    python_1_stateless_with_json: "mcp1" "stateless-json" V2025_11_25,
    python_1_over_sse: "mcp1" "sse" V2025_11_25,
    python_2_with_sessions: "mcp2" "streamable" V2025_11_25,
    python_2_stateless_with_json: "mcp2" "stateless-json" V2025_11_25,
    python_2_over_sse: "mcp2" "sse" V2025_11_25,
    python_2_without_a_handshake: "mcp2" "streamable" V2026_07_28,
}

#[test]
fn discovery_gives_way_to_a_handshake_on_older_servers() {
    for (sdk, mode) in [("node", "streamable"), ("node", "sse"), ("mcp1", "streamable"), ("mcp1", "sse")] {
        let server = Server::start(sdk, mode);
        let mut client = server.client(ClientOptions { discover_first: true, ..ClientOptions::default() });
        assert_eq!(client.revision(), Revision::V2025_11_25);
        repeat(&mut client, mode, 2);
    }
}

#[test]
fn a_single_request_shows_that_the_python_sdk_checks_origins() {
    let server = Server::start("mcp1", "stateless");
    let status = |origin| {
        let accept = ("Accept", "application/json, text/event-stream");
        let headers = [accept, ("Content-Type", "application/json"), ("Origin", origin)];
        let body = br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
        http_exchange(&server.url, &HttpOptions::default(), "POST", &headers, body, LONG).unwrap().status
    };
    assert_eq!(status("http://127.0.0.1:1"), 200);
    assert_eq!(status("http://other.test"), 403);
}
