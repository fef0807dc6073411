use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use toolcanary_protocol::{ClientOptions, Error, Revision};

use crate::peer::*;

/// Probing starts after a quarter of this.
const PROBING: Duration = Duration::from_secs(4);

#[test]
fn every_revision_lists_calls_and_pings() {
    for revision in Revision::ALL {
        let modern = revision.as_str() == MODERN;
        let server = |peer: &mut Peer| {
            let list = peer.serve("tools/list", json!({"tools": [tool("t")]}));
            let call = peer.serve("tools/call", text("done"));
            let ping = peer.serve(if modern { "server/discover" } else { "ping" }, json!({}));
            assert_eq!((&call["name"], &call["arguments"]), (&json!("t"), &json!({})));
            for params in [list, call, ping] {
                let meta = &params["_meta"];
                assert_eq!(meta["io.modelcontextprotocol/protocolVersion"] == MODERN, modern);
                assert_eq!(meta["io.modelcontextprotocol/clientCapabilities"].is_object(), modern);
            }
        };
        talk_in(revision.as_str(), server, |client| {
            assert_eq!(client.revision(), revision);
            let info = client.server();
            assert_eq!((&*info.name, &*info.version), ("peer", "1.2"));
            assert_eq!(info.instructions.as_deref(), Some("Be kind."));
            assert_eq!(client.list_tools(LONG).unwrap().tools[0].name, "t");
            assert_eq!(call(client), "done");
            client.ping(Duration::MAX).unwrap();
        });
    }
}

#[test]
fn an_unknown_version_is_spoken_as_the_one_before_it() {
    for (named, spoken) in [("0.1", "2024-11-05"), ("2025-05-01", "2025-03-26"), ("2030-01-01", "2025-11-25")]
    {
        assert_eq!(connect(LONG, |peer| peer.greet(named)).unwrap().revision().to_string(), spoken);
    }
}

#[test]
fn a_2026_server_may_not_know_initialize() {
    let client = connect(LONG, |peer| {
        peer.fail("initialize", error(-32601));
        peer.serve("server/discover", discovery());
    });
    assert_eq!(client.unwrap().revision(), Revision::V2026_07_28);
}

#[test]
fn a_2026_server_may_never_answer_initialize() {
    for answers_the_probe in [true, false] {
        let client = connect(PROBING, |peer| {
            peer.expect("initialize");
            peer.expect("notifications/initialized");
            let probe = peer.expect("tools/list");
            if answers_the_probe {
                peer.reply(&probe, json!({"resultType": "complete", "tools": []}));
            }
            peer.serve("server/discover", discovery());
        });
        assert_eq!(client.unwrap().revision(), Revision::V2026_07_28);
    }
}

#[test]
fn a_server_that_has_not_begun_to_read_is_not_probed() {
    let server = |peer: &mut Peer| {
        sleep(Duration::from_millis(2500));
        peer.greet("2025-06-18");
        peer.serve("tools/call", text("done"));
    };
    talk_with(ClientOptions::default(), server, |client| assert_eq!(call(client), "done"));
}

#[test]
fn a_server_that_reads_early_and_answers_late_sees_only_old_methods() {
    let server = |peer: &mut Peer| {
        let initialize = peer.expect("initialize");
        peer.expect("notifications/initialized");
        let probe = peer.expect("tools/list");
        peer.reply(&initialize, greeting("2024-11-05"));
        peer.reply(&probe, json!({"tools": []}));
        peer.serve("tools/call", text("done"));
    };
    talk_with(ClientOptions::default(), server, |client| {
        assert_eq!(client.revision(), Revision::V2024_11_05);
        assert_eq!(call(client), "done");
    });
}

#[test]
fn a_strict_old_server_is_offered_the_revision_it_names() {
    let client = connect(LONG, |peer| {
        peer.fail("initialize", unsupported("2025-03-26"));
        assert_eq!(peer.serve("initialize", greeting("2025-03-26"))["protocolVersion"], "2025-03-26");
    });
    assert_eq!(client.unwrap().revision(), Revision::V2025_03_26);
}

#[test]
fn a_strict_old_server_that_names_none_is_offered_each() {
    let client = connect(LONG, |peer| {
        while let Some(request) = peer.next() {
            if request["params"]["protocolVersion"] == "2024-11-05" {
                return peer.reply(&request, greeting("2024-11-05"));
            }
            peer.refuse(&request, error(-32602));
        }
    });
    assert_eq!(client.unwrap().revision(), Revision::V2024_11_05);
}

#[test]
fn a_refusal_is_named_even_if_the_server_then_exits() {
    let failure = |refusal| connect(LONG, |peer| peer.fail("initialize", refusal)).err().unwrap().to_string();
    assert_eq!(failure(error(7)), "the server refused `initialize`: no (code 7)");
    assert_eq!(
        failure(unsupported("2031-01-01")),
        r#"the server speaks no known protocol revision; it offers ["2031-01-01"]"#
    );
}

#[test]
fn a_failure_carries_the_stray_output() {
    let exited = connect(LONG, |peer| peer.write("usage: server DIR\n")).err().unwrap();
    assert!(matches!(exited.reason(), Error::Closed));
    assert!(exited.to_string().ends_with("usage: server DIR"));

    let prompting = |peer: &mut Peer| {
        peer.write("Password:");
        peer.ignore_the_rest();
    };
    let stuck = connect(Duration::from_secs(1), prompting).err().unwrap();
    assert!(matches!(stuck.reason(), Error::Timeout));
    assert_eq!(stuck.stray_output(), "Password:\n");
}

#[test]
fn roots_are_declared_only_if_there_are_some() {
    for roots in [vec![], vec!["/data".into()]] {
        let declared = !roots.is_empty();
        let server = |peer: &mut Peer| {
            let params = peer.serve("initialize", greeting("2025-06-18"));
            assert_eq!(params["capabilities"].get("roots").is_some(), declared);
        };
        talk_with(ClientOptions { roots, ..ClientOptions::default() }, server, |_| {});
    }
}
