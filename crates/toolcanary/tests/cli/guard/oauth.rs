//! Signing in, against the SDK's own authorization server. `scripts/bench conformance` covers the other ways
//! of discovery and the extensions.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};
use toolcanary_protocol::{Client, ClientOptions, HttpOptions, HttpTransport};

use super::{Desk, LOG, at_home, run};
use crate::support::fixtures::staged;
use crate::support::{Run, Scene, TIMEOUT, Talker, snapshot};

const SIGN_INS: &str = "home/.local/state/toolcanary/toolcanary-sign-ins";

/// A user, and a server that needs a sign-in.
struct Members {
    scene: Scene,
    server: Talker,
    url: String,
}

impl Members {
    fn start(mode: &str) -> Self {
        let scene = Scene::new();
        let (server, origin) = Talker::listening(&scene, "http/oauth.mjs", mode);
        Self { scene, server, url: format!("{origin}/{}", if mode == "sse" { "sse" } else { "mcp" }) }
    }

    /// Changes the server's state, and returns all of it.
    fn set(&self, changes: Value) -> Value {
        writeln!(self.server.child.stdin.as_ref().unwrap(), "{changes}").unwrap();
        serde_json::from_str(&self.server.line()).unwrap()
    }

    fn get(&self, key: &str) -> Value {
        self.set(json!({}))[key].take()
    }

    /// `URL` in the arguments stands for the server's. What it writes must hold no token.
    fn run(&self, arguments: &str) -> Run {
        let mut command =
            at_home(&self.scene, self.scene.toolcanary(&arguments.replace("URL", &self.url), &[]));
        command.env("BROWSER", format!("no-such-browser:node {}", staged("http/browser.mjs")));
        let run = Run::of(command.env("WORD", "made-up-secret-7"));
        self.assert_no_token_in(&format!("{}{}", run.stdout, run.stderr));
        run
    }

    #[track_caller]
    fn assert_no_token_in(&self, text: &str) {
        for token in self.get("issued").as_array().unwrap() {
            assert!(!text.contains(token.as_str().unwrap()), "{token} is in {text}");
        }
    }

    fn bridge(&self) -> Desk {
        let mut desk = Desk::before(&self.scene, &format!("--url {}", self.url), &[]);
        assert_eq!(desk.request("initialize", greeting())["serverInfo"]["name"], "members");
        desk
    }

    fn record(&self) -> PathBuf {
        snapshot(&self.scene.path(SIGN_INS)).into_keys().find(|path| path.is_file()).unwrap()
    }

    fn edit_record(&self, edit: impl FnOnce(&mut Value)) {
        let mut record = serde_json::from_slice(&std::fs::read(self.record()).unwrap()).unwrap();
        edit(&mut record);
        std::fs::write(self.record(), record.to_string()).unwrap();
    }

    /// The error of a call that must fail, and tell the user to sign in.
    #[track_caller]
    fn denial(&self, desk: &mut Desk, tool: &str) -> String {
        let response = desk.exchange(&call(tool));
        let message = response["error"]["message"].as_str().unwrap_or_else(|| panic!("{response}"));
        assert!(message.contains(&format!("`toolcanary guard login {}`", self.url)), "{message}");
        message.to_owned()
    }
}

fn greeting() -> Value {
    json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "desk", "version": "1"}})
}

fn call(tool: &str) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}}).to_string()
}

#[test]
fn guards_share_a_sign_in_renew_it_once_step_it_up_and_lose_it_at_logout() {
    let members = Members::start("streamable");
    let scene = &members.scene;
    members.run("scan --url URL").exits(3).complains("toolcanary guard login");
    members.run("guard login -v URL").exits(0).says("asking for read");
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(&members.record()), mode(members.record().parent().unwrap())], [0o600, 0o700]);

    // A refresh token works once, so of two guards that find the token refused, only one may use it.
    let mut desks = [members.bridge(), members.bridge()];
    members.set(json!({"access": {}}));
    desks.iter_mut().for_each(|desk| desk.send(&call("get_caller")));
    let callers = desks.each_ref().map(|desk| desk.guard.line());
    assert!(callers[0].contains("You are") && callers[0] == callers[1], "{callers:?}");
    assert_eq!(members.get("refreshes"), 1);
    let [desk, _] = &mut desks;
    desk.stops("get_caller", json!({"text": format!("It is {}", members.get("issued")[3])}), "OAUTH_TOKEN");

    // A token that is about to expire is renewed before the server refuses it.
    members.edit_record(|record| record["tokens"]["renew_at"] = 1.into());
    let caller = desk.allows("get_caller", json!({}));
    assert_eq!(caller, format!("You are {}.", members.get("issued")[4].as_str().unwrap()));

    assert!(members.denial(desk, "add_note").contains("more scopes"));
    members.run("guard login URL").exits(0).says("asking for read, write");
    assert_eq!(desk.allows("add_note", json!({})), "Added.");

    // An authorization server that is down does not cost the sign-in, and one that refuses it does.
    members.set(json!({"access": {}, "isDown": true}));
    assert!(members.denial(desk, "get_caller").contains("did not renew"));
    members.set(json!({"isDown": false}));
    members.run("scan -v --url URL --format json --pin --lock pins").exits(0).says("get_caller");
    members.set(json!({"access": {}, "refresh": {}}));
    assert!(members.denial(desk, "get_caller").contains("has expired"));
    members.run("guard login URL").exits(0).says("asking for read, write");

    members.run("guard logout URL").exits(0).says("Signed out");
    assert_eq!([members.get("access"), members.get("refresh")], [json!({}), json!({})]);
    members.denial(desk, "get_caller");
    members.run("guard logout URL").exits(0).says("not signed in");
    assert!(std::fs::read_to_string(scene.path(LOG)).unwrap().contains("You are [redacted]"));
    for content in snapshot(&scene.path(".")).values() {
        members.assert_no_token_in(&String::from_utf8_lossy(content));
    }
}

#[test]
fn a_token_goes_only_to_its_resource_and_only_where_no_header_is_given() {
    let members = Members::start("sse");
    members.run("guard login URL").exits(0);
    members.set(json!({"access": {"given-by-hand": ["read"]}}));
    assert!(members.bridge().allows("get_caller", json!({})).contains("You are"));

    let (_guard, url) = Talker::guarding(&members.scene, &format!("--url {}", members.url));
    let caller = |url: &str, headers: Vec<(String, String)>| {
        let transport = HttpTransport::new(url, HttpOptions { headers, ..HttpOptions::default() }).unwrap();
        let mut client = Client::connect(Box::new(transport), ClientOptions::default(), TIMEOUT).unwrap();
        client.call_tool("get_caller", &json!({}), TIMEOUT).unwrap().text
    };
    let stored = members.get("issued")[2].take();
    assert_eq!(caller(&url, Vec::new()), format!("You are {}.", stored.as_str().unwrap()));
    let by_hand = ("Authorization".to_owned(), "Bearer given-by-hand".to_owned());
    assert_eq!(caller(&url, vec![by_hand]), "You are given-by-hand.");
    let mut command = members.scene.toolcanary(&format!("guard --url {} --header", members.url), &[]);
    command.arg("Authorization: Bearer given-by-hand");
    let mut desk = Desk::of(&mut at_home(&members.scene, command));
    desk.request("initialize", greeting());
    assert_eq!(desk.allows("get_caller", json!({})), "You are given-by-hand.");

    members.set(json!({"strays": []}));
    for path in ["/other", "/sse/../other", "/sse2"] {
        let mut stream = TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    assert_eq!(members.get("strays"), json!([null, null, null]));
    members.run("scan --url URL?team=other").exits(3).complains("`toolcanary guard login SERVER`");
    let fuzzed = members.run("fuzz --url URL --tool get_caller").exits(3);
    assert!(format!("{}{}", fuzzed.stdout, fuzzed.stderr).contains("denied access"));
}

#[test]
fn metadata_cannot_lead_credentials_elsewhere() {
    let members = Members::start("streamable");
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    other.set_nonblocking(true).unwrap();
    let elsewhere = format!("http://{}", other.local_addr().unwrap());
    let issuer = members.get("issuer").as_str().unwrap().to_owned();
    let own = "guard login URL --client-id own --client-secret-env WORD";
    for (document, fields, why) in [
        ("resource", json!({"resource": "https://bank.test/mcp"}), "another resource"),
        ("resource", json!({"authorization_servers": ["http://auth.test"]}), "plain http"),
        ("authority", json!({"issuer": elsewhere}), "its metadata names"),
        ("authority", json!({"token_endpoint": "http://auth.test/token"}), "plain http"),
        ("authority", json!({"authorization_endpoint": "file:///canary"}), "not a valid http"),
        ("authority", json!({"code_challenge_methods_supported": ["plain"]}), "PKCE"),
        ("authority", json!({"registration_endpoint": null}), "--client-id"),
        ("authority", json!({"authorization_response_iss_parameter_supported": true}), "does not name"),
        ("answer", json!({"iss": elsewhere, "error": "access_denied"}), "the browser's answer names"),
        ("answer", json!({"error": "access_denied"}), "access_denied"),
    ] {
        members.set(json!({document: fields}));
        members.run("guard login URL").exits(2).complains(why);
        members.set(json!({document: {}}));
    }
    assert_eq!(members.get("issued"), json!([]));

    // The user's choice of scopes holds, even where the server wants more.
    members.run("guard login URL --scope write").exits(2).complains("refuses the token");
    members.run(own).exits(2).complains("--issuer");
    let registrations = members.get("registrations");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let signed_in = members.run(&format!("{own} -v --issuer {issuer} --callback-port {port}")).exits(0);
    assert!(
        signed_in.stdout.contains(&format!("{port}%2Fcallback")) && !signed_in.stderr.contains("made-up")
    );

    // Neither a renewal nor the next sign-in follows the server to another issuer.
    members.set(json!({"access": {}, "resource": {"authorization_servers": [elsewhere]}}));
    members.run("scan --url URL").exits(0);
    members.run("guard login URL").exits(2).complains("the server names");
    assert_eq!(members.get("registrations"), registrations);
    assert!(other.accept().is_err());
}

#[test]
fn a_server_is_found_by_name_and_is_open_until_it_asks_for_a_sign_in() {
    let members = Members::start("streamable");
    let (scene, url) = (&members.scene, &members.url);
    let wrapped =
        json!({"command": "toolcanary", "args": ["guard", "--name=wrapped", format!("--url={url}")]});
    let servers = json!({"plain": {"url": url}, "wrapped": wrapped, "local": {"command": "node"}});
    scene.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    members.run("guard login local").exits(2).complains("local server");
    members.run("guard login plan").exits(2).complains("plain");

    members.set(json!({"isOpen": true}));
    members.run("guard login plain").exits(0).says("needs no sign-in");
    members.run("guard -v --url URL").exits(0).complains("needs_nothing=true");
    let mut desk = members.bridge();
    members.denial(&mut desk, "add_note");
    members.run("guard -v --url URL").exits(0).complains("needs_nothing=false");
    members.run("guard login wrapped").exits(0).says("asking for write");
    assert_eq!(desk.allows("add_note", json!({})), "Added.");

    // A guard that is started with another home finds the sign-in by its flag.
    let mut command =
        scene.toolcanary(&format!("guard --url {url} --home {}", scene.path("home").display()), &[]);
    let mut desk = Desk::of(command.env("HOME", scene.path("data")));
    desk.request("initialize", greeting());
    assert_eq!(desk.allows("add_note", json!({})), "Added.");

    // The server still lists its tools to anyone, which must not cost the sign-in.
    members.run("guard login plain").exits(0).says("Signed in");
    members.edit_record(|record| record["format_version"] = 2.into());
    assert!(members.denial(&mut desk, "add_note").contains("newer toolcanary"));
    members.run("guard login plain").exits(2).complains("newer toolcanary");
    std::fs::write(members.record(), "{").unwrap();
    assert!(members.denial(&mut desk, "add_note").contains("damaged"));
    members.run("guard login plain").exits(0);
}

#[test]
fn no_sandbox_is_shown_a_sign_in() {
    let scene = Scene::new();
    scene.write(&format!("{SIGN_INS}/a/sign-in.json"), "{}");
    scene.write("home/.local/state/other/file", "");
    for flag in ["--mount", "--workspace"] {
        for folder in [SIGN_INS, "home/.local/state/toolcanary"] {
            run(&scene, &format!("scan {flag} {folder} -- true"))
                .exits(2)
                .complains("toolcanary's own state");
        }
    }
    let state = scene.path("home/.local/state");
    let script = format!("echo seen $(find {} -type f) >&2", state.display());
    for flag in ["--mount", "--workspace"] {
        let server = ["sh", "-c", &script].map(String::from);
        let listed = scene.run(&format!("scan {flag} {}", state.display()), &server).exits(3);
        assert!(
            listed.stderr.contains("other/file") && !listed.stderr.contains("sign-in.json"),
            "{}",
            listed.stderr
        );
    }
}

#[test]
fn a_sign_in_of_the_first_format_still_opens_and_has_its_server_wrapped() {
    let scene = Scene::new();
    let record = r#"{
      "format_version": 1, "is_open": false, "demand": null,
      "settings": {"client_id": "own", "flow": {"kind": "browser"}},
      "grant": {
        "challenge": {"resource_metadata": null, "scopes": ["read"], "error": null, "needs_proof": false},
        "issuer": "https://auth.test", "resource": "https://notes.test/mcp", "zone": "public",
        "token_endpoint": "https://auth.test/token", "revocation_endpoint": null, "scopes": ["read"],
        "client": {"id": "own", "authentication": {"method": "client_secret_post", "secret": "made-up"}},
        "proof_key": null
      },
      "tokens": {"access_token": "made-up", "refresh_token": "made-up", "is_bound": false, "renew_at": 1}
    }"#;
    let name = "b32c72a60e93475a198090e0bddeb8f9da3feac8ca798ac0d328a6d38d61fbd1";
    scene.write(&format!("{SIGN_INS}/{name}/sign-in.json"), record);
    run(&scene, "guard -v --url https://Notes.test:443/mcp/").exits(0).complains("needs_nothing=true");

    let servers =
        json!({"notes": {"url": "https://notes.test/mcp"}, "other": {"url": "https://notes.test/other"}});
    scene.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    run(&scene, "guard install .mcp.json")
        .exits(0)
        .says("guarded: notes\n")
        .complains("toolcanary guard login other");
}
