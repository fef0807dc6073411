//! Which of the valid values each function chooses.

use super::*;

fn file_tool() -> Schema {
    compile(&json!({"type": "object", "required": ["path"], "properties": {
        "path": {"type": "string", "maxLength": 50},
        "mode": {"enum": ["read", "write"]},
        "depth": {"type": ["integer", "null"], "minimum": 0, "maximum": 9},
        "edits": {"type": "array", "items": {"type": "object", "required": ["old", "new"],
            "properties": {"old": {"type": "string"}, "new": {"type": "string"}}}},
        "env": {"type": "object", "properties": {"LANG": {"const": "C"}},
            "additionalProperties": {"type": "string"}},
    }}))
}

#[test]
fn prefers_a_valid_hint_then_the_default_then_an_example() {
    let schema =
        compile(&taking(json!({"type": "string", "maxLength": 3, "default": "def", "examples": ["ex"]})));
    assert_eq!(minimal(&schema, &|_| vec![json!("too long"), json!(1), json!("ok")]), json!({"v": "ok"}));
    assert_eq!(minimal(&schema, &no_hint), json!({"v": "def"}));
    let schema = compile(&taking(json!({"type": ["string", "null"], "default": null, "examples": ["ex"]})));
    assert_eq!(minimal(&schema, &no_hint), json!({"v": "ex"}));
}

#[test]
fn full_adds_as_many_optionals_as_stay_valid() {
    let schema =
        compile(&json!({"properties": {"a": {}, "b": {}, "c": {}}, "not": {"required": ["a", "b"]}}));
    assert_eq!(full(&schema, &no_hint), json!({"a": "sample", "c": "sample"}));
}

#[test]
fn place_builds_parents_and_keeps_the_rest() {
    let (schema, base) = (file_tool(), json!({"path": "a.txt"}));
    let old = position(&["edits"]).join(Segment::Item(0)).join(Segment::Property("old".into()));
    assert_eq!(
        place(&schema, &base, &old, json!("x"), &no_hint),
        Some(json!({"path": "a.txt", "edits": [{"old": "x", "new": "sample"}]}))
    );
    assert_eq!(place(&schema, &base, &position(&["mode"]), json!("x"), &no_hint), None);
}

#[test]
fn place_renames_only_an_undeclared_key() {
    let base = json!({"path": "a", "env": {"LANG": "C", "OLD": "kept"}});
    let key = position(&["env"]).join(Segment::Key);
    let placed = place(&file_tool(), &base, &key, json!("NEW"), &no_hint).unwrap();
    assert_eq!(placed["env"], json!({"LANG": "C", "NEW": "kept"}));
    assert_eq!(key.read(&placed), Some(json!("NEW")));
}

#[test]
fn place_moves_to_the_branch_that_declares_the_position() {
    let branch = |kind: &str| {
        let properties = json!({"kind": {"const": kind}, kind: {"type": "string"}});
        json!({"required": ["kind", kind], "properties": properties})
    };
    let schema = compile(&json!({"properties": {"name": {}}, "anyOf": [branch("file"), branch("url")]}));
    let base = json!({"kind": "file", "file": "a", "name": "kept"});
    let placed = place(&schema, &base, &position(&["url"]), json!("x"), &no_hint);
    assert_eq!(placed, Some(json!({"kind": "url", "url": "x", "name": "kept"})));
}

#[test]
fn mutation_reaches_each_kind_of_change() {
    let (schema, mut rng) = (file_tool(), Rng::seed_from_u64(1));
    let base = full(&schema, &no_hint);
    let words = ["magic".to_owned()];
    let mutants: Vec<_> =
        (0..400).map(|_| mutate(&schema, &base, &mut rng, &words, &no_hint).unwrap()).collect();
    let reached = |change: &dyn Fn(&Value) -> bool| mutants.iter().any(change);
    assert!(!mutants.contains(&base));
    assert!(reached(&|value| value["mode"] == "write") && reached(&|value| value.get("mode").is_none()));
    assert!(
        reached(&|value| value["depth"] == 9) && reached(&|value| value.get("depth") == Some(&Value::Null))
    );
    assert!(reached(&|value| value["edits"] == json!([])) && reached(&|value| value["edits"][1].is_object()));
    assert!(reached(&|value| value["path"] == "magic"));
}

#[test]
fn the_same_seed_gives_the_same_values() {
    assert_eq!(everything(&file_tool(), 7), everything(&file_tool(), 7));
    assert_ne!(everything(&file_tool(), 7), everything(&file_tool(), 8));
}

#[test]
fn edge_values_stay_within_the_schema() {
    let short = compile(&taking(json!({"type": "string", "maxLength": 30})));
    assert!(edge_values(&short.arguments()[0], &short).contains(&json!("a".repeat(29) + "!")));
    let schema = file_tool();
    let edges = |name| edge_values(schema.argument(&position(&[name])).unwrap(), &schema);
    assert_eq!(edges("depth"), [json!(0), json!(null), json!(1), json!(9), json!(8)]);
    assert!(
        edges("path").contains(&json!("a".repeat(40) + "!"))
            && edges("path").contains(&json!("a".repeat(50)))
    );
}

#[test]
fn edge_structures_are_empty_long_and_deep() {
    let schema = compile(&json!({"properties": {"children": {"type": "array", "items": {"$ref": "#"}}}}));
    let found: Vec<_> = edge_structures(&schema, &json!({})).into_iter().map(|(_, value)| value).collect();
    assert!(found.contains(&json!({"children": []})));
    assert!(found.iter().any(|value| value["children"].as_array().unwrap().len() == 1000));
    assert!(found.iter().any(|value| value.pointer(&"/children/0".repeat(15)).is_some()));
}

#[test]
fn shrinking_cuts_most_first_and_ends() {
    let schema = file_tool();
    let mut value = json!({"path": "p".repeat(48), "depth": 9, "edits": [{"old": "a", "new": "b"}]});
    assert_eq!(simplifications(&schema, &value)[0], json!({"path": "p".repeat(48)}));
    while let Some(smaller) =
        simplifications(&schema, &value).into_iter().find(|v| v["depth"].as_i64() > Some(1))
    {
        value = smaller;
    }
    assert_eq!(value, json!({"path": "p".repeat(12), "depth": 2}));
}

#[test]
fn defang_swaps_every_other_host() {
    let cases = [
        ("see https://user@other.invalid:8443/a?b#c now", "see https://user@site.test:8443/a?b#c now"),
        ("http://site.test@other.invalid/", "http://site.test@site.test/"),
        ("http://site.test.invalid/", "http://site.test/"),
        (r"HTTP:\\other.invalid", r"HTTP:\\site.test"),
        ("db://[2001:db8::1]/x", "db://site.test/x"),
        ("git@other.invalid:a/b.git", "git@site.test:a/b.git"),
        ("192.0.2.1:80", "127.0.0.1:80"),
        ("2001:db8::1", "::1"),
    ];
    for (text, expected) in cases {
        assert_eq!(defang(text), expected);
    }
    for text in
        ["http://127.0.0.1:81/a", "http://[::1]/", "ws://a.test", "file:///tmp/a", "a.txt", "pkg@1.2.3"]
    {
        assert_eq!(defang(text), text);
    }
}

#[test]
fn no_function_names_another_host() {
    let schema = compile(&json!({"required": ["link", "server", "host", "mail"], "properties": {
        "link": {"type": "string", "format": "uri", "default": "https://other.invalid/start"},
        "server": {"type": "string", "format": "hostname", "examples": ["other.invalid"]},
        "host": {"type": "string", "default": "other.invalid:22"},
        "mail": {"type": "string", "format": "email"},
    }}));
    assert_eq!(
        minimal(&schema, &no_hint),
        json!({"link": "https://site.test/start", "server": "site.test", "host": "site.test:22", "mail": "sample@site.test"})
    );
    for (source, value) in
        (0..20).flat_map(|seed| everything(&schema, seed)).filter(|(source, _)| *source != "place")
    {
        let text = |name: &str| value[name].as_str().unwrap();
        assert!(text("server").ends_with(".test"), "{source}: {value}");
        assert!(["link", "mail"].iter().all(|name| defang(text(name)) == text(name)), "{source}: {value}");
    }
    let pinned = compile(&taking(json!({"type": "string", "pattern": r"^https://other\.invalid/"})));
    assert!(!minimal(&pinned, &no_hint).to_string().contains("other"));
}
