use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use serde_json::json;
use toolcanary_protocol::limits::{MAX_BACKLOG_BYTES, MAX_MESSAGE_BYTES};
use toolcanary_protocol::{ClientOptions, Error};

use crate::peer::*;

const PING: &str = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n";

fn giving_up_on(flag: &Arc<AtomicBool>) -> ClientOptions {
    let flag = Arc::clone(flag);
    ClientOptions { give_up: Some(Arc::new(move || flag.load(Ordering::SeqCst))), ..ClientOptions::default() }
}

#[test]
fn large_messages_pass_both_ways_while_the_server_floods() {
    let large = "é".repeat(2 << 20);
    let server = |peer: &mut Peer| {
        peer.write("a log line that is written before anything is read\n".repeat(20_000));
        let request = peer.expect("tools/call");
        peer.reply(&request, text(request["params"]["arguments"]["text"].as_str().unwrap()));
    };
    talk(server, |client| {
        assert!(client.call_tool("t", &json!({"text": large}), LONG).unwrap().text == large)
    });
}

#[test]
fn an_over_long_reply_is_refused_before_it_ends_and_the_next_is_read() {
    let server = |peer: &mut Peer| {
        peer.expect("tools/call");
        peer.write(vec![b'x'; MAX_MESSAGE_BYTES + 1]);
        let request = peer.expect("tools/call");
        peer.write("the rest\n");
        peer.reply(&request, text("next"));
    };
    talk(server, |client| {
        let error = client.call_tool("t", &json!({}), LONG).unwrap_err();
        assert_eq!(error.to_string(), "a message is larger than the limit of 32 MiB");
        assert_eq!(call(client), "next");
    });
}

#[test]
fn a_server_that_does_not_read_fills_a_bounded_queue_and_can_catch_up() {
    let (resume, paused) = mpsc::channel::<()>();
    let server = move |peer: &mut Peer| {
        paused.recv().unwrap();
        peer.expect("tools/call");
        peer.expect("tools/call");
        peer.serve("tools/call", text("caught up"));
    };
    talk(server, move |client| {
        let large = json!({"text": "x".repeat(MAX_BACKLOG_BYTES)});
        assert!(matches!(client.call_tool("t", &large, SHORT), Err(Error::Timeout)));
        assert!(matches!(client.call_tool("t", &large, SHORT), Err(Error::Timeout)));
        assert!(matches!(client.ping(SHORT), Err(Error::NotReading)));
        resume.send(()).unwrap();
        assert_eq!(call(client), "caught up");
    });
}

#[test]
fn no_flood_outlasts_the_deadline() {
    for line in ["log\n", "\n", PING] {
        talk(
            |peer| peer.flood(line),
            |client| assert!(matches!(client.call_tool("t", &json!({}), SHORT), Err(Error::Timeout))),
        );
    }
}

#[test]
fn giving_up_ends_a_wait_in_silence_and_in_a_flood() {
    for floods in [false, true] {
        let flag = Arc::new(AtomicBool::new(false));
        let server = |peer: &mut Peer| {
            peer.greet("2025-06-18");
            peer.expect("tools/call");
            flag.store(true, Ordering::SeqCst);
            if floods { peer.flood("log\n") } else { peer.ignore_the_rest() }
        };
        talk_with(giving_up_on(&flag), server, |client| {
            assert!(matches!(client.call_tool("t", &json!({}), LONG), Err(Error::GaveUp)));
        });
    }
}

#[test]
fn a_reply_written_before_giving_up_is_still_read() {
    let flag = Arc::new(AtomicBool::new(false));
    let turn = Barrier::new(2);
    let server = |peer: &mut Peer| {
        peer.greet("2025-06-18");
        let request = peer.expect("tools/call");
        turn.wait();
        peer.reply(&request, text("last words"));
        flag.store(true, Ordering::SeqCst);
        turn.wait();
    };
    talk_with(giving_up_on(&flag), server, |client| {
        let first = client.call_tool("t", &json!({}), Duration::ZERO);
        turn.wait();
        turn.wait();
        assert!(matches!(first, Err(Error::Timeout)));
        assert_eq!(client.keep_waiting(LONG).unwrap().text, "last words");
    });
}

#[test]
fn a_last_reply_needs_no_newline_and_then_the_connection_is_closed() {
    let server = |peer: &mut Peer| {
        let request = peer.expect("tools/call");
        peer.write(json!({"jsonrpc": "2.0", "id": request["id"], "result": text("bye")}).to_string());
    };
    talk(server, |client| {
        assert_eq!(call(client), "bye");
        assert!(matches!(client.call_tool("t", &json!({}), LONG), Err(Error::Closed)));
        assert!(matches!(client.ping(LONG), Err(Error::Closed)));
    });
}

#[test]
fn a_dead_server_is_noticed_though_its_child_holds_the_output_open() {
    let mut held = None;
    talk(
        |peer| held = Some(peer.output.try_clone().unwrap()),
        |client| {
            let large = json!({"text": "x".repeat(2 << 20)});
            assert!(matches!(client.call_tool("t", &large, LONG), Err(Error::Closed)));
        },
    );
}
