use serde_json::{Value, json};
use toolcanary_protocol::limits::MAX_TOOLS;
use toolcanary_protocol::{Annotations, ClientOptions, Error, Tool};

use crate::peer::*;

fn assert_listed(server: impl FnOnce(&mut Peer) + Send, names: &[&str], gaps: &[&str]) {
    talk(server, |client| {
        let list = client.list_tools(LONG).unwrap();
        assert_eq!(list.tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), names);
        assert_eq!(list.gaps().collect::<Vec<_>>(), gaps);
    });
}

fn pages(page: impl Fn(usize) -> Value + Send) -> impl FnOnce(&mut Peer) + Send {
    move |peer| {
        for number in 0.. {
            let Some(request) = peer.next() else { return };
            peer.reply(&request, page(number));
        }
    }
}

#[test]
fn the_empty_string_is_a_cursor() {
    let server = |peer: &mut Peer| {
        peer.serve("tools/list", json!({"tools": [tool("a.b")], "nextCursor": ""}));
        assert_eq!(peer.serve("tools/list", json!({"tools": [], "nextCursor": "2"}))["cursor"], "");
        assert_eq!(
            peer.serve("tools/list", json!({"tools": [tool("読む")], "nextCursor": null}))["cursor"],
            "2"
        );
    };
    assert_listed(server, &["a.b", "読む"], &[]);
}

#[test]
fn a_repeating_cursor_ends_the_list() {
    assert_listed(
        pages(|_| json!({"tools": [tool("a")], "nextCursor": "again"})),
        &["a"],
        &["the tool list may be incomplete: the server repeats a page cursor"],
    );
}

#[test]
fn endless_empty_pages_end_the_list() {
    assert_listed(
        pages(|number| json!({"tools": [], "nextCursor": number.to_string()})),
        &[],
        &["the tool list may be incomplete: 100 pages in a row brought no new tool"],
    );
}

#[test]
fn the_number_of_tools_is_limited() {
    let page = |number: usize, last: usize| {
        let tools: Vec<_> = (0..MAX_TOOLS / 10).map(|index| tool(&format!("{number}.{index}"))).collect();
        let cursor = if number < last { Some(number.to_string()) } else { None };
        json!({"tools": tools, "nextCursor": cursor})
    };
    talk(pages(|number| page(number, 9)), |client| {
        assert_eq!(client.list_tools(LONG).unwrap().tools.len(), MAX_TOOLS);
    });
    talk(pages(|number| page(number, usize::MAX)), |client| {
        assert!(matches!(client.list_tools(LONG), Err(Error::TooManyTools { limit: MAX_TOOLS })));
    });
}

#[test]
fn a_failing_page_keeps_the_earlier_ones() {
    let server = |peer: &mut Peer| {
        peer.serve("tools/list", json!({"tools": [tool("a")], "nextCursor": "2"}));
        peer.fail("tools/list", error(7));
    };
    assert_listed(
        server,
        &["a"],
        &["the tool list may be incomplete: the server refused `tools/list`: no (code 7)"],
    );
}

#[test]
fn bad_tools_do_not_lose_the_others() {
    let server = |peer: &mut Peer| {
        let request = peer.expect("tools/list");
        let tools = json!([
            tool("a"), 5, {}, tool("a"), {"name": "a"}, {"name": "deep", "inputSchema": "DEEP"}, {"name": "b"}
        ]);
        let deep = r#"{"not":"#.repeat(5000) + "{}" + &"}".repeat(5000);
        let reply = json!({"jsonrpc": "2.0", "id": request["id"], "result": {"tools": tools}});
        peer.write(reply.to_string().replace("\"DEEP\"", &deep) + "\n");
    };
    let gaps = [
        "tool number 2 is left out: its definition is not a JSON object",
        "tool number 3 is left out: it has no name",
        "tool \"a\" is listed more than once; its first definition is used",
        "tool \"deep\" is left out: its definition is nested deeper than the limit of 100 levels",
    ];
    assert_listed(server, &["a", "b"], &gaps);
}

#[test]
fn a_tool_without_a_schema_is_only_warned_of() {
    talk(pages(|_| json!({"tools": [{"name": "b"}]})), |client| {
        let list = client.list_tools(LONG).unwrap();
        assert_eq!(
            list.warnings,
            ["tool \"b\" has no usable input schema; it is taken to accept any object"]
        );
        assert_eq!(list.gaps().count(), 0);
    });
}

#[test]
fn an_empty_cursor_that_brings_the_same_page_is_the_end() {
    assert_listed(pages(|_| json!({"tools": [tool("a")], "nextCursor": ""})), &["a"], &[]);
}

#[test]
fn a_server_without_tools_gives_an_empty_list() {
    assert_listed(|peer| peer.fail("tools/list", error(-32601)), &[], &[]);
    assert_listed(pages(|_| json!({"tools": null})), &[], &[]);

    let silent = |peer: &mut Peer| {
        peer.serve("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}}));
        peer.ignore_the_rest();
    };
    talk_with(ClientOptions::default(), silent, |client| {
        let list = client.list_tools(SHORT).unwrap();
        assert_eq!((list.tools.len(), list.warnings.len()), (0, 1));
    });
}

#[test]
fn a_broken_list_is_not_an_empty_one() {
    talk(
        |peer| peer.fail("tools/list", error(-32603)),
        |client| assert!(matches!(client.list_tools(LONG), Err(Error::Refused { .. }))),
    );
    talk(pages(|_| json!([])), |client| {
        assert!(matches!(client.list_tools(LONG), Err(Error::Malformed { .. })))
    });
}

#[test]
fn an_error_for_the_initialized_notification_is_not_the_answer() {
    let server = |peer: &mut Peer| {
        let request = peer.expect("tools/list");
        peer.refuse(&Value::Null, error(-32601));
        peer.ask("ping");
        peer.reply(&request, json!({"tools": [tool("a")]}));
    };
    assert_listed(server, &["a"], &[]);
}

#[test]
fn a_definition_is_parsed_and_kept_whole() {
    let raw = json!({
        "name": "a", "description": "Reads.", "inputSchema": {}, "outputSchema": {"type": "object"}, "x": 1,
        "annotations": {"readOnlyHint": true, "destructiveHint": false, "openWorldHint": "no"},
    });
    let expected = Tool {
        name: "a".into(),
        description: "Reads.".into(),
        input_schema: json!({}),
        output_schema: Some(json!({"type": "object"})),
        annotations: Annotations {
            read_only: Some(true),
            destructive: Some(false),
            ..Annotations::default()
        },
        raw: raw.clone(),
    };
    assert_eq!(Tool::parse(raw), Ok(expected));
}
