//! Resource templates and prompts, used as tools.

use serde_json::{Value, json};
use toolcanary_protocol::{Client, ClientOptions};

use crate::peer::{LONG, Peer, error, talk, talk_with, text, tool};

fn talk_declaring(
    capabilities: Value,
    server: impl FnOnce(&mut Peer) + Send,
    client: impl FnOnce(&mut Client),
) {
    let server = |peer: &mut Peer| {
        peer.serve("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": capabilities}));
        peer.expect("notifications/initialized");
        server(peer);
    };
    talk_with(ClientOptions::default(), server, client);
}

#[test]
fn templates_are_listed_from_all_pages_as_tools() {
    let server = |peer: &mut Peer| {
        let first = json!({"uriTemplate": "file:///{+path}{?lines,mode*}", "description": "A file."});
        peer.serve("resources/templates/list", json!({"resourceTemplates": [first], "nextCursor": ""}));
        peer.serve("resources/templates/list", json!({"resourceTemplates": [7, {"uriTemplate": "a://{b"}]}));
    };
    talk_declaring(json!({"resources": {}}), server, |client| {
        let list = client.list_resource_templates(LONG).unwrap();
        let [file, unclosed] = &list.tools[..] else { panic!("{list:?}") };
        assert_eq!((&*file.name, &*file.description), ("resource:file:///{+path}{?lines,mode*}", "A file."));
        let string = json!({"type": "string"});
        assert_eq!(file.input_schema["properties"], json!({"path": string, "lines": string, "mode": string}));
        assert_eq!(file.input_schema["required"], json!(["path"]));
        assert_eq!(unclosed.input_schema["properties"], json!({}));
        assert_eq!(list.left_out, ["resource template number 2 is left out: it has no name"]);
    });
}

#[test]
fn values_go_into_a_template_unencoded_without_a_listing() {
    let cases = [
        ("n://{a}/{b}", "n://../x y/2"),
        ("n://r{/a,none,b}", "n://r/../x y/2"),
        ("n://r{?none,a,b}{#b}", "n://r?a=../x y&b=2#2"),
        ("n://r{.b}{;b}{&a:2}", "n://r.2;b=2&a=../x y"),
    ];
    let server = |peer: &mut Peer| {
        for (_, uri) in cases {
            let params = peer.serve("resources/read", json!({"contents": [{"uri": uri, "text": "read"}]}));
            assert_eq!(params, json!({"uri": uri}));
        }
    };
    talk_declaring(json!({"resources": {}}), server, |client| {
        for (template, _) in cases {
            let reply =
                client.call_tool(&format!("resource:{template}"), &json!({"a": "../x y", "b": 2}), LONG);
            assert_eq!(reply.unwrap().text, "read");
        }
    });
}

#[test]
fn a_real_tool_keeps_a_name_that_looks_like_a_prompts() {
    let server = |peer: &mut Peer| {
        peer.serve("tools/list", json!({"tools": [tool("prompt:taken")]}));
        peer.serve("tools/call", text("the tool"));
        peer.serve("prompts/list", json!({"prompts": [{"name": "taken"}, {"name": "free"}]}));
        peer.fail("prompts/get", error(-32602));
    };
    talk_declaring(json!({"tools": {}, "prompts": {}}), server, |client| {
        assert_eq!(client.call_tool("prompt:taken", &json!({}), LONG).unwrap().text, "the tool");
        let list = client.list_prompts(LONG).unwrap();
        assert_eq!((list.tools.len(), list.left_out.len()), (1, 1));
        assert!(client.call_tool("prompt:free", &json!({}), LONG).unwrap().is_error);
    });
}

#[test]
fn what_is_not_declared_is_not_asked_for() {
    talk(
        |peer| assert_eq!(peer.next(), None),
        |client| {
            assert_eq!(client.capabilities(), &json!({"tools": {}}));
            assert!(client.list_prompts(LONG).unwrap().tools.is_empty());
            assert!(client.list_resource_templates(LONG).unwrap().tools.is_empty());
            assert!(client.list_resources(LONG).unwrap().entries.is_empty());
        },
    );
}
