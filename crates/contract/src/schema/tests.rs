use serde_json::{Map, Value, json};

use super::*;

fn compile(document: Value) -> Schema {
    Schema::compile(&document).unwrap()
}

fn pointers(schema: &Schema) -> Vec<String> {
    let show = |argument: &Argument| match argument.position.0.last() {
        Some(Segment::Key) => format!("{} (key)", argument.position),
        _ => argument.position.to_string(),
    };
    schema.arguments().iter().map(show).collect()
}

fn argument<'s>(schema: &'s Schema, pointer: &str) -> &'s Argument {
    schema.arguments().iter().find(|argument| argument.position.to_string() == pointer).unwrap()
}

#[test]
fn lists_every_leaf_in_document_order() {
    let schema = compile(json!({"type": "object", "required": ["edits"], "properties": {
        "edits": {"type": "array", "description": "Changes", "items": {
            "properties": {"old": {"type": "string"}, "line": {"type": "integer", "title": "Line"}},
            "required": ["old"]}},
        "a/b": {},
        "files": {"type": "object", "additionalProperties": {"type": "string"}},
        "pair": {"type": "array", "items": [{"type": "number"}, {"type": "boolean"}]},
        "never": false,
    }}));
    assert_eq!(
        pointers(&schema),
        ["/edits/0/old", "/edits/0/line", "/a~1b", "/files (key)", "/files/*", "/pair/0", "/pair/1"]
    );
    let (old, line) = (argument(&schema, "/edits/0/old"), argument(&schema, "/edits/0/line"));
    assert_eq!((old.name.as_str(), old.description.as_str(), old.required), ("old", "Changes", true));
    assert_eq!((line.description.as_str(), line.required, line.takes_integer_only), ("Line", false, true));
    assert!(argument(&schema, "/a~1b").takes_text);
    assert_eq!(argument(&schema, "/files/*").name, "files");
    assert_eq!(argument(&schema, "/pair/1").choices, [false, true]);
    assert_eq!(schema.warning(), None);
}

#[test]
fn merges_branches_by_position() {
    let schema = compile(json!({"anyOf": [
        {"properties": {"id": {"type": "integer"}, "mode": {"const": "a"}}, "required": ["id", "mode"]},
        {"properties": {"id": {"type": ["string", "null"]}, "mode": {"enum": ["b"]}}, "required": ["mode"]},
    ]}));
    let (id, mode) = (argument(&schema, "/id"), argument(&schema, "/mode"));
    assert!(id.takes_text && id.takes_number && !id.required);
    assert!(mode.required && !mode.takes_text);
    assert_eq!(mode.choices, ["a", "b"]);
}

#[test]
fn unrolls_recursion_once() {
    let schema = compile(json!({"properties": {"name": {"type": "string"}, "child": {"$ref": "#"}}}));
    assert_eq!(pointers(&schema), ["/name", "/child/name"]);
    assert!(!schema.is_valid(&json!({"child": {"child": {"child": {"name": 1}}}})));
}

#[test]
fn a_free_form_object_has_a_key_and_a_value_but_a_tool_without_arguments_has_none() {
    for free_form in [json!({}), json!(true), json!({"type": "object"})] {
        assert_eq!(pointers(&compile(free_form)), [" (key)", "/*"]);
    }
    assert!(compile(json!({"type": "object", "properties": {}})).arguments().is_empty());
}

#[test]
fn a_parents_default_gives_its_leaves_examples() {
    let schema = compile(json!({"properties": {"globs": {"type": "array", "default": ["*.md"]}}}));
    assert_eq!(argument(&schema, "/globs/0").examples, ["*.md"]);
}

#[test]
fn positions_read_values_and_keys() {
    let arguments = json!({"files": {"a.txt": ["x"], "b.txt": []}});
    let files = Position(vec![Segment::Property("files".into())]);
    assert_eq!(files.join(Segment::Key).read(&arguments), Some(json!("a.txt")));
    assert_eq!(files.join(Segment::AnyValue).join(Segment::Item(0)).read(&arguments), Some(json!("x")));
    assert_eq!(files.join(Segment::Item(0)).read(&arguments), None);
}

#[test]
fn reads_each_dialect() {
    let cases = [
        (json!({"minimum": 1, "exclusiveMinimum": true}), json!(2), json!(1)),
        (json!({"type": "string", "nullable": true}), json!(null), json!(1)),
        (json!({"items": [{"type": "string"}], "additionalItems": false}), json!(["a"]), json!(["a", "b"])),
        (json!({"dependencies": {"a": ["b"]}}), json!({"a": 1, "b": 1}), json!({"a": 1})),
        (json!({"dependencies": {"a": {"required": ["b"]}}}), json!({"c": 1}), json!({"a": 1})),
        (json!({"type": "string", "format": "email"}), json!("no address"), json!(1)),
        (json!({"$ref": "#/definitions/a%20b"}), json!(1), json!("a")),
        (json!({"type": "object", "required": null, "not": null}), json!({}), json!(1)),
        (json!({"$ref": "#whole"}), json!(1), json!("a")),
        (json!({"$ref": "https://site.test/flag.json"}), json!(true), json!(1)),
        (
            json!({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": false}),
            json!({"a": 1}),
            json!({"b": 1}),
        ),
        (json!({"allOf": [{"prefixItems": [{}]}], "unevaluatedItems": false}), json!([1]), json!([1, 2])),
    ];
    for (property, valid, invalid) in cases {
        let schema = compile(json!({"properties": {"v": property}, "definitions": {
            "a b": {"$anchor": "whole", "type": "integer"},
            "flag": {"$id": "https://site.test/flag.json", "type": "boolean"},
        }}));
        assert!(schema.is_valid(&json!({"v": valid})), "{property}");
        assert!(!schema.is_valid(&json!({"v": invalid})), "{property}");
        assert_eq!(schema.warning(), None, "{property}");
    }
}

#[test]
fn a_faulty_subschema_is_read_sensibly_and_spoils_no_other() {
    let cases = [
        (json!({"$ref": "#/$defs/missing"}), json!([1]), "leads nowhere"),
        (json!({"$ref": "https://site.test/other.json"}), json!("a"), "leads nowhere"),
        (json!({"$ref": "#/$defs/N", "$defs": {"N": {"type": "integer"}}}), json!(1), "leads nowhere"),
        (json!({"type": "str"}), json!("a"), "nearest"),
        (json!({"type": "any"}), json!(1), "`type`"),
        (json!({"type": "integer", "enum": ["a"]}), json!("a"), "`enum`"),
        (json!({"type": "integer", "default": "auto"}), json!("a"), "allow strings"),
        (json!({"pattern": "("}), json!("a"), "`pattern`"),
        (json!({"pattern": "b".repeat(8193)}), json!("a"), "over 8192 bytes"),
        (json!({"minLength": "3"}), json!("a"), "`minLength`"),
        (json!("string"), json!("a"), "other than a schema"),
    ];
    for (property, valid, cause) in cases {
        let schema = compile(json!({"properties": {"v": property, "n": {"type": "number"}}}));
        assert!(schema.is_valid(&json!({"v": valid})), "{property}");
        assert!(!schema.is_valid(&json!({"n": "a"})), "{property}");
        assert!(schema.warning().unwrap().contains(cause), "{property}: {:?}", schema.warning());
    }
}

#[test]
fn arguments_are_an_object_whatever_the_root_says() {
    let schema = compile(json!({"type": "string", "properties": {"a": {"type": "string"}}}));
    assert!(schema.is_valid(&json!({"a": "b"})) && !schema.is_valid(&json!("a")));
    assert_eq!(pointers(&schema), ["/a"]);
}

/// Definitions `0..=length`, each linked to the next, and the last a string.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let next = |n: usize| json!({"$ref": format!("#/$defs/{}", n + 1)});
    let mut definitions: Map<_, _> = (0..length).map(|n| (n.to_string(), link(next(n)))).collect();
    definitions.insert(length.to_string(), json!({"type": "string"}));
    json!({"properties": {"v": {"$ref": "#/$defs/0"}}, "$defs": definitions})
}

#[test]
fn doubling_references_do_not_run_away() {
    for keyword in ["allOf", "anyOf"] {
        let schema = compile(chain(80, |next| json!({keyword: [next, next]})));
        assert!(schema.is_valid(&json!({"v": "a"})) && !schema.is_valid(&json!({"v": 1})));
    }
    let wide = compile(chain(40, |next| json!({"properties": {"a": next, "b": next, "leaf": {}}})));
    assert_eq!(wide.slots().len(), 1024);
    assert!(wide.is_partial());
}

#[test]
fn a_schema_is_partial_only_once_a_position_is_left_out() {
    let with = |count: usize| {
        let properties: Map<_, _> = (0..count).map(|n| (n.to_string(), json!({"type": "string"}))).collect();
        compile(json!({"properties": properties}))
    };
    assert!(!with(1023).is_partial() && with(1024).is_partial());
    assert!(!compile(json!({"properties": {"name": {}, "parent": {"$ref": "#"}}})).is_partial());
}

#[test]
fn an_endless_chain_does_not_overflow_the_stack() {
    assert!(!compile(chain(10_000, |next| next)).is_valid(&json!({"v": 1})));
}

#[test]
fn refuses_only_past_the_limits() {
    let nested = |depth| (0..depth).fold(json!({}), |inner, _| json!({"properties": {"a": inner}}));
    assert_eq!(compile(nested(MAX_SCHEMA_DEPTH)).arguments().len(), 1);
    assert_eq!(Schema::compile(&nested(MAX_SCHEMA_DEPTH + 1)).unwrap_err(), SchemaError::TooDeep);
    let large = json!({"anyOf": vec![json!({}); MAX_SUBSCHEMAS + 1]});
    assert_eq!(Schema::compile(&large).unwrap_err(), SchemaError::TooLarge);
}

#[test]
fn can_be_shared_between_workers() {
    let schema = compile(json!({"required": ["a"]}));
    assert!(std::thread::scope(|scope| scope.spawn(|| schema.is_valid(&json!({"a": 1}))).join().unwrap()));
}

#[test]
fn long_text_is_not_copied_for_every_position() {
    let long = "k".repeat(200_000);
    let many =
        |each: Value| (0..1000).map(|index| (format!("a{index}"), each.clone())).collect::<Map<_, _>>();
    for document in [
        json!({"properties": {&long: {"properties": many(json!({}))}}}),
        json!({"description": long, "properties": many(json!({}))}),
        json!({"$defs": {"a": {"description": long}}, "properties": many(json!({"$ref": "#/$defs/a"}))}),
    ] {
        let count = compile(document).arguments().len();
        assert!((1..=1 + arguments::MAX_BYTES / long.len()).contains(&count), "{count}");
    }
}
