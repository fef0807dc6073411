//! What the client notes about a server, besides its replies.

use serde_json::json;

use crate::peer::{LONG, MODERN, Peer, call, talk, talk_in, text};

/// The violations after a call whose answer is `lines`, in which `ID` stands for the call's id.
fn violations(revision: &str, lines: &str) -> Vec<String> {
    let server = |peer: &mut Peer| {
        let id = peer.expect("tools/call")["id"].to_string();
        peer.write(lines.replace("ID", &id) + "\n");
        let ping = peer.next().unwrap();
        peer.reply(&ping, json!({}));
    };
    let mut found = Vec::new();
    talk_in(revision, server, |client| {
        call(client);
        client.ping(LONG).unwrap();
        found = client.take_violations();
        assert!(client.take_violations().is_empty());
    });
    found
}

const GOOD: &str = r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[]}}"#;

#[test]
fn each_violation_is_named_once() {
    for (lines, words) in [
        (format!("Starting\nReady\n{GOOD}"), "other than messages"),
        (format!("[{GOOD}]"), "batch"),
        (format!("{GOOD}\n{GOOD}\n{GOOD}"), "more than once"),
        (format!("{}\n{GOOD}", GOOD.replace("ID", "5")), "belongs to no request"),
        (GOOD.replace("ID", "\"ID\""), "with a string"),
        (GOOD.replace("2.0", "1.0"), "lacks `\"jsonrpc\""),
        (GOOD.replace("\"result\"", "\"error\":null,\"result\""), "both"),
        (GOOD.replace("result", "error"), "integer `code`"),
        (GOOD.replace("[]", "[{\"type\":\"text\"}]"), "valid blocks"),
        (GOOD.replace("[]", "[],\"isError\":1"), "not a boolean"),
    ] {
        let found = violations("2025-11-25", &lines);
        assert!(found.len() == 1 && found[0].contains(words), "{lines}: {found:?}");
    }
}

#[test]
fn the_revision_decides_what_is_a_violation() {
    assert!(violations("2025-11-25", GOOD).is_empty());
    assert!(violations("2025-03-26", &format!("[{GOOD}]")).is_empty());
    assert!(violations(MODERN, GOOD)[0].contains("`resultType`"));
}

#[test]
fn notifications_are_kept_once_each_until_taken() {
    let server = |peer: &mut Peer| {
        let request = peer.expect("tools/call");
        for method in ["b", "a", "b"] {
            peer.send(json!({"jsonrpc": "2.0", "method": method}));
        }
        peer.reply(&request, text("done"));
    };
    talk(server, |client| {
        call(client);
        assert_eq!(client.take_notifications(), ["b", "a"]);
        assert!(client.take_notifications().is_empty());
    });
}
