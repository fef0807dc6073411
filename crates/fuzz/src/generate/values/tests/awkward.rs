//! Schemas as servers really write them.

use super::*;

#[test]
fn recursive_references() {
    let tree = json!({"type": "object", "required": ["name", "children"], "properties": {
        "name": {"type": "string"}, "children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}});
    let document =
        json!({"$defs": {"tree": tree}, "properties": {"v": {"$ref": "#/$defs/tree"}}, "required": ["v"]});
    assert_all_valid(&document, 1);
    assert_eq!(
        minimal(&compile(&document), &no_hint),
        json!({"v": {"name": "sample", "children": [{"name": "sample", "children": []}]}})
    );
}

#[test]
fn a_recursive_union_whose_way_out_comes_last() {
    let expression = json!({"$ref": "#/properties/v"});
    let operator = |name| {
        json!({"type": "object", "required": ["op", "left", "right"],
            "properties": {"op": {"const": name}, "left": expression, "right": expression}})
    };
    let mut branches = Vec::from(["add", "sub", "mul", "div", "and", "or"].map(operator));
    branches.push(json!({"type": "number"}));
    assert_all_valid(&taking(json!({"oneOf": branches})), 1);
}

#[test]
fn an_all_of_cycle() {
    let schema = compile(&json!({"$ref": "#/$defs/a", "$defs": {
        "a": {"allOf": [{"$ref": "#/$defs/b"}], "required": ["a"]},
        "b": {"allOf": [{"$ref": "#/$defs/a"}], "required": ["b"], "properties": {"b": {"type": "integer"}}},
    }}));
    assert_eq!(minimal(&schema, &no_hint), json!({"a": "sample", "b": 1}));
}

#[test]
fn a_union_at_the_root() {
    for keyword in ["anyOf", "oneOf"] {
        let document = json!({"properties": {"a": {"type": "string"}, "b": {"type": "integer"}},
            keyword: [{"required": ["a"]}, {"required": ["b"]}]});
        assert_all_valid(&document, 1);
        assert_eq!(branches(&compile(&document), &no_hint), [json!({"a": "sample"}), json!({"b": 1})]);
    }
}

#[test]
fn type_lists() {
    let schema = compile(&taking(json!({"type": ["null", "integer", "array"]})));
    assert_eq!(branches(&schema, &no_hint), [json!({"v": 1}), json!({"v": ["sample"]}), json!({"v": null})]);
}

#[test]
fn older_drafts() {
    let seven = json!({"$schema": "http://json-schema.org/draft-07/schema#",
        "definitions": {"n": {"type": "integer", "exclusiveMinimum": 5}},
        "properties": {"a": {}, "b": {},
            "v": {"type": "array", "items": [{"$ref": "#/definitions/n"}], "additionalItems": false}},
        "dependencies": {"v": ["a"], "a": {"required": ["b"]}}, "required": ["v"]});
    assert_all_valid(&seven, 1);
    let mut four = taking(json!({"type": "number", "minimum": 0, "maximum": 1,
            "exclusiveMinimum": true, "exclusiveMaximum": true}));
    four["$schema"] = "http://json-schema.org/draft-04/schema#".into();
    assert_all_valid(&four, 1);
}

#[test]
fn free_form_and_empty_schemas() {
    for document in [json!({}), json!(true), json!(null), json!({"type": "object", "properties": {}})] {
        assert_eq!(minimal(&compile(&document), &no_hint), json!({}));
    }
    assert_eq!(
        minimal(&compile(&taking(json!({"type": "object"}))), &no_hint),
        json!({"v": {"sample": "sample"}})
    );
}

#[test]
fn misstated_types_take_text_but_start_from_the_stated_type() {
    let schema = compile(&taking(json!({"type": "integer", "default": "auto"})));
    let base = minimal(&schema, &no_hint);
    assert_eq!(base, json!({"v": 1}));
    assert_eq!(place(&schema, &base, &position(&["v"]), json!("x"), &no_hint), Some(json!({"v": "x"})));
}

#[test]
fn an_unsatisfiable_schema_still_gets_a_best_effort_and_its_probes() {
    let schema = compile(&json!({"required": ["n", "path"],
        "properties": {"n": {"type": "integer", "minimum": 2, "maximum": 1}, "path": {"type": "string"}}}));
    let base = minimal(&schema, &no_hint);
    assert_eq!(base, json!({"n": 1, "path": "sample"}));
    let placed = place(&schema, &base, &position(&["path"]), json!("x"), &no_hint);
    assert_eq!(placed, Some(json!({"n": 1, "path": "x"})));
}

#[test]
fn demands_beyond_reason_end_in_a_bounded_best_effort() {
    let demands = [
        json!({"type": "array", "minItems": 1e12, "items": {"type": "array", "minItems": 1e12}}),
        json!({"type": "string", "minLength": 1e12}),
        json!({"type": "object", "minProperties": 1e12}),
        json!({"type": "object", "required": ["a", "b"], "additionalProperties": {"$ref": "#/properties/v"}}),
    ];
    for demand in demands {
        let schema = compile(&taking(demand));
        let value = minimal(&schema, &no_hint);
        assert!(!schema.is_valid(&value) && value.to_string().len() < 1 << 21);
    }
}

#[test]
fn tight_constraints() {
    let text = |pattern| json!({"type": "string", "pattern": pattern});
    let when =
        |kind, need| json!({"if": {"properties": {"kind": {"const": kind}}}, "then": {"required": [need]}});
    let properties = [
        text(r"^(?=.*[A-Z])(?=.*\d)(?=.*[!#])(?!.*\s).{8,}$"),
        text(concat!(
            r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]",
            r"@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"
        )),
        text(r"^https?://[a-z.]+/v\d$"),
        text(r"^[\w.-]+\/[\w.-]+$"),
        text(r"^\p{Greek}+$"),
        json!({"type": "string", "pattern": "^[0-9a-f]+$", "minLength": 40, "maxLength": 40}),
        json!({"type": "string", "pattern": r"\.md$", "minLength": 12}),
        json!({"type": "number", "multipleOf": 0.1, "minimum": 0.25, "maximum": 0.35}),
        json!({"type": "integer", "allOf": [{"multipleOf": 14}, {"multipleOf": 15}], "exclusiveMaximum": 0}),
        json!({"type": "array", "uniqueItems": true, "minItems": 30,
            "items": {"type": "integer", "maximum": 3}}),
        json!({"type": "array", "maxItems": 2, "contains": {"const": 7}, "minContains": 2}),
        json!({"type": "object", "minProperties": 3, "additionalProperties": false,
            "patternProperties": {"^x-": {"type": "integer"}}, "propertyNames": {"minLength": 4}}),
        json!({"not": {"type": ["string", "number"]}}),
        json!({"oneOf": [{"type": "integer"}, {"type": "number"}]}),
        json!({"properties": {"kind": {"enum": ["a", "b", "c"]}}, "required": ["kind"],
            "allOf": [when("a", "x"), when("b", "y"), when("c", "z")]}),
    ];
    for property in properties {
        assert_all_valid(&taking(property), 1);
    }
}
