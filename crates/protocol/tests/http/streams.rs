//! Replies that are slow, broken, huge or endless.

use std::sync::{Mutex, mpsc};

use serde_json::{Value, json};
use toolcanary_http::Error as Transfer;
use toolcanary_http::headers::MAX_HEAD_BYTES;
use toolcanary_protocol::{Client, ClientOptions, Error, HttpError, HttpTransport};

use crate::mock::{LONG, Mock, Request, SHORT, Wire, call, http_error, with_token};

#[test]
fn events_are_read_in_every_spelling_a_byte_at_a_time() {
    let mock = Mock::on_call(|request, wire| {
        let response = request.usual_response().to_string().replacen(',', ",\rdata:", 1);
        let stream =
            format!("\u{feff}: hello\r\n\r\nevent: other\ndata: x\n\nid: 1\ndata:\n\ndata: {response}\r\r");
        wire.write("HTTP/1.1 100 Continue\r\n\r\n");
        wire.write(
            "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n",
        );
        for byte in stream.bytes() {
            wire.0.write_all(&[b'1', b'\r', b'\n', byte, b'\r', b'\n']).unwrap();
        }
        wire.stall();
    });
    let mut client = mock.client();
    assert_eq!(call(&mut client).unwrap().text, "done");
    assert_eq!(client.take_violations(), [""; 0]);
}

#[test]
fn a_cut_stream_is_taken_up_from_its_last_event() {
    let owed = Mutex::new(Value::Null);
    let mock = Mock::new(move |request, wire| {
        if request.is_call() {
            *owed.lock().unwrap() = request.usual_response();
            wire.open_stream();
            wire.write("id: seven\nretry: 20\ndata:\n\n");
        } else if request.header("last-event-id") == Some("seven") {
            wire.open_stream();
            wire.event(&owed.lock().unwrap());
        } else {
            wire.as_usual(request);
        }
    });
    assert_eq!(call(&mut mock.client()).unwrap().text, "done");
    assert_eq!(mock.requests().into_iter().filter(Request::is_call).count(), 1);
}

#[test]
fn a_broken_reply_fails_only_its_call() {
    let not_http = |problem: &str| HttpError::Transfer(Transfer::NotHttp { problem: problem.to_owned() });
    for (rest, expected) in [
        (
            "Content-Type: text/event-stream\r\n\r\ndata: {\"jsonrpc\":",
            HttpError::Transfer(Transfer::Dropped),
        ),
        ("Content-Length: 100\r\n\r\n{", HttpError::Transfer(Transfer::Dropped)),
        ("Content-Length: many\r\n\r\n", not_http("invalid content-length parsed")),
        ("Transfer-Encoding: chunked\r\n\r\nzz\r\n", not_http("Invalid chunk size line: missing size digit")),
        ("not a header\r\n\r\n", not_http("invalid HTTP header parsed")),
        ("\r\n{\"cut", HttpError::NotMcp { what: "something other than a JSON-RPC response" }),
    ] {
        let mock = Mock::on_call(move |_, wire| _ = wire.write(&format!("HTTP/1.1 200 OK\r\n{rest}")));
        let mut client = mock.client();
        assert_eq!(http_error(call(&mut client)), expected, "{rest}");
        client.ping(LONG).unwrap();
    }
}

fn endless(start: &'static str, piece: &'static str) -> Mock {
    Mock::on_call(move |_, wire| {
        wire.write(&format!("HTTP/1.1 200 OK\r\n{start}"));
        wire.flood(piece);
    })
}

#[test]
fn an_endless_message_is_too_large() {
    for start in ["\r\n[", "Content-Type: text/event-stream\r\n\r\ndata: "] {
        let mock = endless(start, "0123456789");
        let mut client = mock.client();
        assert!(matches!(call(&mut client), Err(Error::TooLarge { .. })));
        client.ping(LONG).unwrap();
    }
}

#[test]
fn an_endless_head_is_too_long() {
    let mock = endless("Padding: ", "x");
    assert_eq!(
        http_error(call(&mut mock.client())),
        HttpError::Transfer(Transfer::NotHttp { problem: "its headers are too long".to_owned() })
    );
}

#[test]
fn the_limit_on_a_head_holds_when_it_comes_in_one_piece() {
    for (padding, is_read) in [(MAX_HEAD_BYTES - 200, true), (MAX_HEAD_BYTES, false)] {
        let mock = Mock::on_call(move |request, wire| {
            let header = format!("Padding: {}\r\n", "x".repeat(padding));
            wire.respond(200, &header, &request.usual_response().to_string());
        });
        assert_eq!(call(&mut mock.client()).is_ok(), is_read);
    }
}

#[test]
fn an_endless_stream_times_out() {
    for piece in [": still here\n\n", "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\"}\n\n"]
    {
        let mock = endless("Content-Type: text/event-stream\r\n\r\n", piece);
        let mut client = mock.client();
        assert!(matches!(client.call_tool("t", &json!({}), SHORT), Err(Error::Timeout)));
        client.ping(LONG).unwrap();
    }
}

#[test]
fn streams_left_open_after_their_answers_do_not_pile_up() {
    let mock = Mock::on_call(|request, wire| {
        wire.open_stream();
        wire.event(&request.usual_response());
        wire.stall();
    });
    let mut client = mock.client();
    for _ in 0..50 {
        assert_eq!(call(&mut client).unwrap().text, "done");
    }
}

#[test]
fn a_silent_server_times_out_in_the_handshake() {
    let mock = Mock::new(|_, wire: &mut Wire| wire.stall());
    let transport = Box::new(HttpTransport::new(&mock.url(), with_token()).unwrap());
    assert!(matches!(
        Client::connect(transport, ClientOptions::default(), SHORT).err(),
        Some(Error::Timeout)
    ));
}

#[test]
fn a_call_that_timed_out_can_be_waited_for_after_pings() {
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    let mock = Mock::on_call(move |request, wire| {
        let () = released.lock().unwrap().recv().unwrap();
        wire.as_usual(request);
    });
    let mut client = mock.client();
    assert!(matches!(client.call_tool("t", &json!({}), SHORT), Err(Error::Timeout)));
    for _ in 0..20 {
        client.ping(LONG).unwrap();
    }
    release.send(()).unwrap();
    assert_eq!(client.keep_waiting(LONG).unwrap().text, "done");
}

#[test]
fn an_abandoned_calls_huge_reply_does_not_fail_the_next_call() {
    let (release, released) = mpsc::channel();
    let (finish, finished) = mpsc::channel();
    let released = Mutex::new(released);
    let finished = Mutex::new(finished);
    let mock = Mock::on_call(move |request, wire| {
        if request.body["params"]["name"] == "huge" {
            let () = released.lock().unwrap().recv().unwrap();
            wire.write("HTTP/1.1 200 OK\r\n\r\n[");
            wire.flood("0123456789");
            finish.send(()).unwrap();
        } else {
            release.send(()).unwrap();
            let () = finished.lock().unwrap().recv().unwrap();
            wire.as_usual(request);
        }
    });
    let mut client = mock.client();
    assert!(matches!(client.call_tool("huge", &json!({}), SHORT), Err(Error::Timeout)));
    assert_eq!(call(&mut client).unwrap().text, "done");
}
