//! Proxies. They come from the environment, so each test runs again in a process that names one on loopback.

use std::io::{self, BufReader};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use serde_json::json;
use toolcanary_protocol::{ClientOptions, HttpOptions};

use crate::mock::{LONG, Mock, Request, Wire, call, connect, http_error, with_token};
use crate::tls::{server, with_own_trust};

const PASSWORD: &str = "decoy-password";
/// `ann` and that password.
const CREDENTIALS: &str = "Basic YW5uOmRlY295LXBhc3N3b3Jk";

/// The inner process finds `proxy` in `ALL_PROXY`, and `more` in the environment too.
fn through(proxy: u16, name: &str, more: &[(&str, &str)], test: fn()) {
    let url = format!("http://ann:{PASSWORD}@127.0.0.1:{proxy}");
    let unset =
        ["all_proxy", "http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"];
    with_own_trust(name, &[&unset.map(|name| (name, ""))[..], &[("ALL_PROXY", &url)], more].concat(), test);
}

fn call_at(url: &str, options: HttpOptions) -> String {
    call(&mut connect(url, options, ClientOptions::default()).unwrap()).unwrap().text
}

#[test]
fn a_plain_request_names_its_whole_url_to_the_proxy() {
    let proxy = Mock::new(|request, wire| {
        let headers = (request.header("host"), request.header("proxy-authorization"));
        if request.target == "http://notes.test/mcp" && headers == (Some("notes.test"), Some(CREDENTIALS)) {
            wire.as_usual(request);
        }
    });
    through(proxy.port, "proxies::a_plain_request_names_its_whole_url_to_the_proxy", &[], || {
        assert_eq!(call_at("http://notes.test/mcp", with_token()), "done");
    });
}

#[test]
fn https_goes_through_a_tunnel_and_is_still_verified() {
    let (mock, certificate) = server("notes.test");
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy_port = proxy.local_addr().unwrap().port();
    let server_port = mock.port;
    let asked = Arc::new(Mutex::new(Vec::new()));
    let record = asked.clone();
    thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            record.lock().unwrap().extend(Request::read(&mut BufReader::new(&client)));
            Wire(&mut client).write("HTTP/1.1 200 Connected\r\n\r\n");
            let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
            let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
            for (mut from, mut to) in [(client, server), back] {
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    let name = "proxies::https_goes_through_a_tunnel_and_is_still_verified";
    through(proxy_port, name, &[("CERTIFICATE", &certificate)], || {
        fs::write(env::var("SSL_CERT_FILE").unwrap(), env::var("CERTIFICATE").unwrap()).unwrap();
        let mut client = connect("https://notes.test/mcp", with_token(), ClientOptions::default()).unwrap();
        assert_eq!(client.call_tool("t", &json!({"text": "hello"}), LONG).unwrap().text, "hello");
        let error = http_error(connect("https://other.test/mcp", with_token(), ClientOptions::default()));
        assert!(error.to_string().contains("certificate is not trusted"), "{error}");
    });
    for request in asked.lock().unwrap().iter() {
        assert!(request.method == "CONNECT" && request.target.ends_with(".test:443"));
        assert_eq!(request.header("proxy-authorization"), Some(CREDENTIALS));
        assert_eq!(request.header("authorization"), None);
    }
    assert!(mock.requests().iter().all(|request| request.header("proxy-authorization").is_none()));
}

#[test]
fn a_refusal_names_the_proxy_and_not_its_password() {
    let proxy = Mock::new(|_, wire| wire.respond(407, "", ""));
    through(proxy.port, "proxies::a_refusal_names_the_proxy_and_not_its_password", &[], || {
        fs::write(env::var("SSL_CERT_FILE").unwrap(), server("notes.test").1).unwrap();
        for url in ["http://notes.test/mcp", "https://notes.test/mcp"] {
            let message = http_error(connect(url, with_token(), ClientOptions::default())).to_string();
            assert!(message.contains("proxy http://127.0.0.1:") && message.contains("407"), "{message}");
            assert!(!message.contains(PASSWORD));
        }
    });
}

#[test]
fn loopback_and_a_dialer_never_use_the_proxy() {
    let proxy = Mock::new(|_, wire| wire.respond(502, "", ""));
    through(proxy.port, "proxies::loopback_and_a_dialer_never_use_the_proxy", &[], || {
        let mock = Mock::new(|request, wire| wire.as_usual(request));
        assert_eq!(call_at(&mock.url(), with_token()), "done");
        let port = mock.port;
        let dial = move |_: &str, _| TcpStream::connect(("127.0.0.1", port));
        let options = HttpOptions { dial: Some(Arc::new(dial)), ..with_token() };
        assert_eq!(call_at("http://notes.test/mcp", options), "done");
        assert!(mock.requests().iter().all(|request| request.target == "/mcp"));
    });
    assert!(proxy.requests().is_empty());
}
