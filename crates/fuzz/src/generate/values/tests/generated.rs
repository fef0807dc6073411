//! Properties over generated schemas.

use proptest::collection::{btree_map, vec};
use proptest::prelude::{
    Just, ProptestConfig, Strategy, any, prop_assert, prop_assert_eq, prop_oneof, proptest,
};
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::Map;

use super::*;

fn leaf() -> impl Strategy<Value = Value> {
    let fixed = vec![
        json!(true),
        json!({}),
        json!({"type": "boolean"}),
        json!({"type": ["string", "null"]}),
        json!({"enum": ["a", 2, null, [1]]}),
        json!({"const": {"a": 1}}),
        json!({"type": "object"}),
        json!({"type": "string", "not": {"enum": ["sample"]}}),
        json!({"$ref": "#/$defs/list"}),
    ];
    let patterns = vec!["^[a-z]+$", r"^\d+(-\d+)*$", "^x-", r"^(?!_)\w+\.txt$", "[A-Z]{2}"];
    prop_oneof![
        select(fixed),
        (0..20, 0..20)
            .prop_map(|(low, more)| json!({"type": "string", "minLength": low, "maxLength": low + more})),
        (select(patterns), 0..12)
            .prop_map(|(pattern, low)| json!({"type": "string", "pattern": pattern, "minLength": low})),
        select(vec!["uri", "email", "hostname", "ipv4", "uuid", "date-time"])
            .prop_map(|format| json!({"type": "string", "format": format})),
        (-1000..1000, 1..50).prop_map(|(low, step)| {
            json!({"type": "integer", "exclusiveMinimum": low, "maximum": low + step, "multipleOf": step})
        }),
        (-9.0..9.0, 0.01..2.0).prop_map(|(low, more): (f64, f64)| {
            json!({"type": "number", "minimum": low, "exclusiveMaximum": low + more})
        }),
    ]
}

fn object(inner: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    (btree_map("[a-e]", (inner, any::<bool>()), 1..4), 0..5).prop_map(|(properties, variant)| {
        let names: Vec<_> = properties.keys().cloned().collect();
        let required: Vec<_> = names.iter().filter(|name| properties[*name].1).collect();
        let properties: Map<_, _> =
            properties.into_iter().map(|(name, (schema, _))| (name, schema)).collect();
        let (first, last) = (&names[0], &names[names.len() - 1]);
        let needs = |name: &str| json!({"required": [name]});
        let (keyword, value) = match variant {
            0 => ("additionalProperties", json!(false)),
            1 => ("dependentRequired", json!({first: [last]})),
            2 => ("minProperties", json!(names.len())),
            3 => ("allOf", json!([{"if": needs(first), "then": needs(last), "else": needs("z")}])),
            _ => ("unevaluatedProperties", json!({"type": "integer"})),
        };
        json!({"type": "object", "properties": properties, "required": required, keyword: value})
    })
}

/// Schemas that some value satisfies, by construction.
fn satisfiable() -> impl Strategy<Value = Value> {
    let property = leaf().prop_recursive(3, 12, 3, |inner| {
        let tagged = |(tag, schema)| {
            let properties = json!({"tag": {"const": tag}, "v": schema});
            json!({"type": "object", "required": ["tag", "v"], "properties": properties})
        };
        prop_oneof![
            object(inner.clone()),
            (inner.clone(), 0..3).prop_map(|(items, low)| {
                json!({"type": "array", "items": items, "minItems": low, "maxItems": 5})
            }),
            inner.clone().prop_map(|items| json!({"type": "array", "items": items, "uniqueItems": true})),
            inner.clone().prop_map(|some| json!({"type": "array", "contains": some, "maxItems": 4})),
            vec(inner.clone(), 1..3)
                .prop_map(|tuple| json!({"type": "array", "prefixItems": tuple, "items": false})),
            inner.clone().prop_map(|values| {
                json!({"type": "object", "additionalProperties": values,
                    "propertyNames": {"pattern": "^k"}, "maxProperties": 3})
            }),
            vec(inner.clone(), 1..4).prop_map(|branches| json!({"anyOf": branches})),
            vec(inner, 1..4).prop_map(move |all| {
                json!({"oneOf": all.into_iter().enumerate().map(tagged).collect::<Value>()})
            }),
        ]
    });
    object(property).prop_map(|mut root| {
        root["$defs"] = json!({"list": {"anyOf": [
            {"type": "object", "required": ["next"], "properties": {"next": {"$ref": "#/$defs/list"}}},
            {"type": "null"},
        ]}});
        root
    })
}

/// Any JSON, made mostly of the words that mean something in a schema.
fn nonsense() -> impl Strategy<Value = Value> {
    let keywords = "type properties required items prefixItems additionalProperties patternProperties \
        propertyNames allOf anyOf oneOf not if then else $ref $ref $id $defs enum const default examples \
        pattern format minimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems \
        uniqueItems contains minContains minProperties dependencies unevaluatedProperties unevaluatedItems a";
    let texts =
        vec!["#", "#/properties/a", "#/%é", "object", "array", "string", "integer", "a", "", "(", "(a*)*b"];
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        select(vec![0.0, 1.0, 3.0, -1.0, 0.5, 1e-320, 1e308, -1e308]).prop_map(Value::from),
        select(texts).prop_map(Value::from),
    ];
    let keyword = select(keywords.split_whitespace().collect::<Vec<_>>());
    scalar.prop_recursive(4, 48, 6, move |inner| {
        prop_oneof![
            1 => vec(inner.clone(), 0..3).prop_map(Value::from),
            4 => vec((keyword.clone(), inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn everything_made_is_valid(document in satisfiable(), seed in any::<u64>()) {
        assert_all_valid(&document, seed);
    }

    #[test]
    fn validity_agrees_with_the_jsonschema_crate(
        document in satisfiable(), other in satisfiable(), seed in any::<u64>()
    ) {
        let (schema, other) = (compile(&document), compile(&other));
        let judge = jsonschema::validator_for(&document).unwrap();
        let mut rng = Rng::seed_from_u64(seed);
        let valid = full(&schema, &no_hint);
        for own in parts::parts(&schema, &valid).iter().skip(1) {
            let foreign = random(&other, &mut rng, &no_hint);
            for part in parts::parts(&other, &foreign).iter().take(4) {
                let value = own.replaced_in(&valid, part.value.clone());
                prop_assert_eq!(schema.is_valid(&value), judge.is_valid(&value), "{}", value);
            }
        }
    }

    #[test]
    fn any_json_will_do_as_a_schema(root in nonsense(), property in nonsense(), seed in any::<u64>()) {
        for document in [root, json!({"properties": {"a": property}, "required": ["a"]})] {
            for (source, value) in everything(&compile(&document), seed) {
                prop_assert!(value.is_object(), "{} made {}", source, value);
            }
        }
    }
}
