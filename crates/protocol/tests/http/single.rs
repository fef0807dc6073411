//! One plain request, with `http_exchange`.

use toolcanary_http::{Error, HttpReply, MAX_REPLY_BYTES, http_exchange};

use crate::mock::{LONG, Mock, SHORT, with_token};

fn get(mock: &Mock) -> HttpReply {
    http_exchange(&mock.url(), &with_token(), "GET", &[], b"", LONG).unwrap()
}

#[test]
fn its_headers_replace_the_usual_ones_and_a_redirect_is_a_reply() {
    let mock = Mock::new(|_, wire| wire.respond(307, "Location: /next\r\n", "moved"));
    let headers = [("host", "other.test"), ("AUTHORIZATION", "none")];
    let reply = http_exchange(&mock.url(), &with_token(), "POST", &headers, b"7", LONG).unwrap();
    assert_eq!((reply.status, reply.header("LOCATION")), (307, Some("/next")));
    assert_eq!(reply.body, b"moved");
    let [request] = &mock.requests()[..] else { panic!("not one request") };
    assert_eq!((request.header("host"), request.header("authorization")), (Some("other.test"), Some("none")));
    assert_eq!(request.body, 7);
}

#[test]
fn a_header_may_hold_more_than_ascii() {
    let mock = Mock::new(|_, wire| wire.respond(200, "X-Team: Zürich\r\n", ""));
    let reply = http_exchange(&mock.url(), &with_token(), "GET", &[("X-Team", "Köln")], b"", LONG).unwrap();
    assert_eq!(mock.requests()[0].header("x-team"), Some("Köln"));
    assert_eq!(reply.header("x-team"), Some("Zürich"));
}

#[test]
fn an_endless_body_is_cut() {
    let mock = Mock::new(|_, wire| {
        wire.write("HTTP/1.1 200 OK\r\n\r\n");
        wire.flood("x");
    });
    assert_eq!(get(&mock).body.len(), MAX_REPLY_BYTES);
}

#[test]
fn an_open_stream_gives_its_first_event() {
    let mock = Mock::new(|_, wire| {
        wire.write("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: one\n\n");
        wire.stall();
    });
    assert_eq!(get(&mock).body, b"data: one\n\n");
}

#[test]
fn silence_and_a_bad_method_are_errors() {
    let mock = Mock::new(|_, wire| wire.stall());
    let send = |method| http_exchange(&mock.url(), &with_token(), method, &[], b"", SHORT);
    assert!(matches!(send("GET"), Err(Error::Timeout)));
    assert_eq!(send("GET /"), Err(Error::BadMethod));
}
