//! Where requests go, and that the caller's headers go nowhere else.

use std::io::ErrorKind;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use toolcanary_http::Error as Transfer;
use toolcanary_protocol::{ClientOptions, HttpError, HttpOptions, HttpTransport};

use crate::mock::{Mock, Request, TOKEN, Wire, call, connect, http_error, with_token};

/// Another origin, which no one may even connect to.
fn assert_not_followed(script: fn(&str, &Request, &mut Wire)) {
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    other.set_nonblocking(true).unwrap();
    let origin = format!("http://{}", other.local_addr().unwrap());
    let url = format!("{origin}/mcp");
    let mock = Mock::new(move |request, wire| script(&url, request, wire));
    let error = http_error(mock.connect().and_then(|mut client| call(&mut client)));
    assert_eq!(error, HttpError::Transfer(Transfer::OtherOrigin { origin }));
    assert_eq!(other.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

fn redirect(status: u16, location: &str, wire: &mut Wire) {
    wire.respond(status, &format!("Location: {location}\r\n"), "");
}

#[test]
fn a_redirect_to_another_origin_is_not_followed() {
    assert_not_followed(|other, _, wire| redirect(301, other, wire));
    assert_not_followed(|other, _, wire| redirect(302, other, wire));
    assert_not_followed(|other, _, wire| redirect(303, other, wire));
    assert_not_followed(|other, _, wire| redirect(308, other.trim_start_matches("http:"), wire));
    assert_not_followed(|other, request, wire| {
        if request.is_call() || request.method != "POST" {
            redirect(307, other, wire)
        } else {
            wire.as_usual(request)
        }
    });
}

#[test]
fn an_sse_stream_on_another_origin_is_not_opened() {
    assert_not_followed(|other, request, wire| match request.method.as_str() {
        "GET" => redirect(307, other, wire),
        _ => wire.respond(405, "", ""),
    });
}

#[test]
fn an_sse_endpoint_on_another_origin_is_not_used() {
    assert_not_followed(|other, request, wire| {
        if request.method != "GET" {
            return wire.respond(405, "", "");
        }
        wire.open_stream();
        wire.write(&format!("event: endpoint\ndata: {other}\n\n"));
        wire.stall();
    });
}

#[test]
fn a_redirect_within_the_origin_keeps_the_method_and_the_headers() {
    let mock = Mock::new(|request, wire| match request.target.as_str() {
        "/mcp" => redirect(301, "mcp/?v=2", wire),
        _ => wire.as_usual(request),
    });
    assert_eq!(call(&mut mock.client()).unwrap().text, "done");
    let arrived = mock.requests().into_iter().rfind(Request::is_call).unwrap();
    assert_eq!((arrived.method.as_str(), arrived.target.as_str()), ("POST", "/mcp/?v=2"));
    assert!(arrived.header("authorization").unwrap().ends_with(TOKEN));
}

#[test]
fn redirects_that_lead_nowhere_are_errors() {
    let circle = Mock::new(|_, wire| redirect(307, "/mcp", wire));
    assert_eq!(http_error(circle.connect()), HttpError::Transfer(Transfer::TooManyRedirects { limit: 5 }));
    let not_http = Mock::new(|_, wire| redirect(307, "ftp://files.test/", wire));
    assert_eq!(http_error(not_http.connect()), HttpError::Transfer(Transfer::BadLocation));
}

#[test]
fn a_dialer_makes_every_connection() {
    let mock = Mock::new(|request, wire| wire.as_usual(request));
    let port = mock.port;
    let asked = Arc::new(Mutex::new(Vec::new()));
    let record = asked.clone();
    let dial = move |host: &str, wanted| {
        record.lock().unwrap().push(format!("{host} {wanted}"));
        TcpStream::connect(("127.0.0.1", port))
    };
    let options = HttpOptions { dial: Some(Arc::new(dial)), ..with_token() };
    call(&mut connect("http://Notes.test:81/mcp", options, ClientOptions::default()).unwrap()).unwrap();
    assert!(asked.lock().unwrap().iter().all(|it| it == "notes.test 81"));
    assert!(mock.requests().iter().all(|request| request.header("host") == Some("notes.test:81")));
}

#[test]
fn a_refused_connection_names_the_origin() {
    let dial = |_: &str, _| Err(ErrorKind::ConnectionRefused.into());
    let options = HttpOptions { dial: Some(Arc::new(dial)), ..with_token() };
    let error = http_error(connect("http://notes.test/mcp?key=secret", options, ClientOptions::default()));
    assert_eq!(
        error,
        HttpError::Transfer(Transfer::ConnectionRefused { origin: "http://notes.test".to_owned() })
    );
}

#[test]
fn bad_urls_and_headers_are_named_without_being_quoted() {
    for (url, name, value, cause) in [
        ("notes.test/secret", "A", "b", "must start with http://"),
        ("http:///secret", "A", "b", "names no host"),
        ("http://me:secret@notes.test/", "A", "b", "user name or password"),
        ("http://notes.test:99999/secret", "A", "b", "port above 65535"),
        ("http://notes.test/a secret", "A", "b", "percent-encode"),
        ("http://notes.test/", "Bearer secret", "", "header number 1 has a name"),
        ("http://notes.test/", "A", "secret\r\nB: c", "line break"),
        ("http://notes.test/", "Content-Length", "1", "cannot be set"),
    ] {
        let options = HttpOptions { headers: vec![(name.to_owned(), value.to_owned())], dial: None };
        let message = http_error(HttpTransport::new(url, options)).to_string();
        assert!(message.contains(cause) && !message.contains("secret"), "{message}");
    }
}
