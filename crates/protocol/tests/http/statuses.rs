//! Answers other than success.

use serde_json::json;
use toolcanary_http::Error as Transfer;
use toolcanary_protocol::{BodyStart, Error, HttpError};

use crate::mock::{LONG, Mock, Request, TOKEN, call, connect, http_error, with_token};

fn denied(status: u16, body: &str) -> HttpError {
    HttpError::Denied { status, body: BodyStart(body.to_owned()) }
}

fn refused(status: u16, body: &str) -> HttpError {
    HttpError::Status { status, body: BodyStart(body.to_owned()) }
}

#[test]
fn a_status_that_stops_the_handshake_is_explained() {
    for (status, expected, hint) in [
        (401, denied(401, ""), "Authorization header"),
        (403, denied(403, "no [hidden]"), "Authorization header"),
        (404, HttpError::NotFound, "/mcp or /sse"),
        (405, refused(405, "no [hidden]"), "405"),
        (500, refused(500, "no [hidden]"), "500: no"),
    ] {
        let mock = Mock::new(move |_, wire| wire.respond(status, "", &format!("no\n {TOKEN}")));
        let error = http_error(mock.connect());
        assert_eq!(error, expected);
        assert!(error.to_string().contains(hint) && !error.to_string().contains(TOKEN));
    }
}

#[test]
fn the_start_of_an_errors_body_is_shown_without_the_query() {
    let mock = Mock::new(|request, wire| {
        wire.respond(503, "", &format!("Cannot serve {}. {}", request.target, "Sorry. ".repeat(1000)));
    });
    let url = mock.url() + "?key=decoy-in-query";
    let message = http_error(connect(&url, with_token(), Default::default())).to_string();
    assert!(
        message.contains("503: Cannot serve /mcp?key=[hidden]. Sorry.") && message.len() < 400,
        "{message}"
    );
}

#[test]
fn a_status_counts_even_if_its_body_never_ends() {
    let mock = Mock::new(|_, wire| {
        wire.write("HTTP/1.1 401 Unauthorized\r\n\r\nno");
        wire.stall();
    });
    assert_eq!(http_error(mock.connect()), denied(401, ""));
}

#[test]
fn an_sse_server_that_wants_a_credential_says_so() {
    let mock =
        Mock::new(|request, wire| wire.respond(if request.method == "GET" { 401 } else { 405 }, "", ""));
    assert_eq!(http_error(mock.connect()), denied(401, ""));
}

#[test]
fn a_url_that_serves_something_else_is_explained() {
    let page = Mock::new(|_, wire| wire.respond(200, "Content-Type: text/html\r\n", "<p>Hello"));
    assert_eq!(http_error(page.connect()), HttpError::NotMcp { what: "a web page" });
    let api = Mock::new(|_, wire| wire.json(200, &json!({"status": "ok"})));
    assert!(matches!(http_error(api.connect()), HttpError::NotMcp { .. }));
    let other = Mock::new(|_, wire| _ = wire.write("220 mail.test ready\r\n"));
    assert!(matches!(http_error(other.connect()), HttpError::Transfer(Transfer::NotHttp { .. })));
}

#[test]
fn an_expired_session_is_an_error_and_the_call_is_not_repeated() {
    let gone =
        json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32001, "message": "Session not found"}});
    let mock = Mock::on_call(move |_, wire| wire.json(404, &gone));
    assert_eq!(http_error(call(&mut mock.client())), HttpError::SessionEnded);
    assert_eq!(mock.requests().into_iter().filter(Request::is_call).count(), 1);
}

#[test]
fn a_status_about_one_call_is_that_calls_reply() {
    for status in [400, 413, 500] {
        let mock = Mock::on_call(move |_, wire| wire.respond(status, "", "no"));
        let mut client = mock.client();
        let reply = call(&mut client).unwrap();
        assert!(reply.is_error && reply.text.ends_with(&status.to_string()));
        client.ping(LONG).unwrap();
    }
}

#[test]
fn a_status_about_the_server_is_an_error() {
    for (status, expected) in [(403, denied(403, "")), (503, refused(503, ""))] {
        let mock = Mock::on_call(move |_, wire| wire.respond(status, "", ""));
        assert_eq!(http_error(call(&mut mock.client())), expected);
    }
}

#[test]
fn an_error_in_the_body_is_read_whatever_its_id_and_loses_the_credential() {
    let error = json!({"code": -32600, "message": format!("bad token {TOKEN}")});
    let mock =
        Mock::on_call(move |_, wire| wire.json(400, &json!({"jsonrpc": "2.0", "id": "x", "error": error})));
    assert_eq!(call(&mut mock.client()).unwrap().text, "bad token [hidden]");
}

#[test]
fn a_dropped_call_is_told_from_a_dead_server() {
    let mock = Mock::on_call(|_, _| {});
    let mut client = mock.client();
    assert_eq!(http_error(call(&mut client)), HttpError::Transfer(Transfer::Dropped));
    client.ping(LONG).unwrap();
    assert_eq!(mock.requests().into_iter().filter(Request::is_call).count(), 1);
}

#[test]
fn the_end_of_an_sse_stream_closes_the_connection() {
    let mock = Mock::new(|request, wire| match (request.method.as_str(), request.target.as_str()) {
        ("GET", _) => {
            wire.open_stream();
            wire.write("event: endpoint\ndata: /messages\n\n");
        }
        (_, "/messages") => wire.respond(202, "", ""),
        _ => wire.respond(405, "", ""),
    });
    assert!(matches!(mock.connect().err(), Some(Error::Closed)));
}
