//! Bytes sent as they are.

use std::collections::HashSet;

use serde_json::{Value, json};
use toolcanary_protocol::{ClientOptions, Error, Revision, malformed_messages};

use crate::peer::{LONG, Peer, SHORT, call, error, talk, talk_with, text};

fn refusal() -> Value {
    json!({"jsonrpc": "2.0", "id": null, "error": error(-32600)})
}

#[test]
fn a_raw_message_returns_all_up_to_the_first_response() {
    let log = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {}});
    let server = |peer: &mut Peer| {
        assert_eq!(peer.next(), Some(json!([])));
        peer.send(log.clone());
        peer.send(refusal());
    };
    talk(server, |client| assert_eq!(client.send_raw(b"[]", LONG).unwrap(), [log.clone(), refusal()]));
}

#[test]
fn a_late_refusal_is_not_taken_for_the_next_calls_reply() {
    let server = |peer: &mut Peer| {
        peer.next();
        let request = peer.expect("tools/call");
        peer.send(refusal());
        peer.reply(&request, text("done"));
    };
    talk(server, |client| {
        assert!(client.send_raw(b"7", SHORT).unwrap().is_empty());
        assert_eq!(call(client), "done");
    });
}

#[test]
fn a_server_that_dies_of_a_raw_message_is_closed() {
    talk(|peer| _ = peer.next(), |client| assert!(matches!(client.send_raw(b"7", LONG), Err(Error::Closed))));
}

#[test]
fn an_opening_goes_before_the_handshake_and_its_answer_is_ignored() {
    let server = |peer: &mut Peer| {
        assert_eq!(peer.next(), Some(json!(7)));
        peer.send(refusal());
        peer.greet("2025-06-18");
    };
    let options = ClientOptions { opening: Some(b"7".to_vec()), ..ClientOptions::default() };
    talk_with(options, server, |client| assert_eq!(client.revision(), Revision::V2025_06_18));
}

#[test]
fn malformed_messages_are_distinct_single_lines() {
    for revision in Revision::ALL {
        let all = malformed_messages(revision);
        assert_eq!(all.iter().map(|malformed| malformed.name).collect::<HashSet<_>>().len(), all.len());
        let distinct: HashSet<_> =
            all.iter().map(|malformed| (&malformed.bytes, malformed.before_handshake)).collect();
        assert_eq!(distinct.len(), all.len());
        assert!(
            all.iter()
                .all(|malformed| !malformed.bytes.contains(&b'\n') && !malformed.bytes.contains(&b'\r'))
        );
    }
}
