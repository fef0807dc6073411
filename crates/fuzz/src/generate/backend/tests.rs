use std::time::Instant;

use serde_json::json;
use toolcanary_protocol::Reply;
use toolcanary_sandbox::{Effect, Request};

use super::*;

fn failure(error: &str, kind: EffectKind) -> Run {
    let reply = Reply { is_error: true, text: error.to_owned(), ..Reply::default() };
    Run {
        replies: vec![reply],
        effects: vec![Effect { process: 0, at: Instant::now(), kind }],
        ..Run::default()
    }
}

fn after_request(error: &str) -> Run {
    failure(
        error,
        EffectKind::Request(Request { target: "/v1/cities/7/forecast".into(), ..Request::default() }),
    )
}

/// The body after each of the errors in turn.
fn mended(errors: &[&str]) -> Value {
    let step =
        |outside, error: &&str| mend(&outside, &after_request(error)).unwrap_or_else(|| panic!("{error}"));
    match errors.iter().fold(Outside::Plausible, step) {
        Outside::Shaped { body } => body,
        other => panic!("{other}"),
    }
}

fn zod(code: &str, path: Value, field: &str, value: Value) -> String {
    format!("Invalid: {}", json!([{"code": code, "path": path, field: value}]))
}

#[test]
fn zod_issues_are_met() {
    let body = mended(&[
        &zod("invalid_type", json!([]), "expected", "array".into()),
        &zod("invalid_type", json!([0, "id"]), "expected", "string".into()),
        &zod("invalid_value", json!([0, "state"]), "values", json!(["open"])),
        &zod(
            "invalid_union",
            json!([0, "a"]),
            "errors",
            json!([[{"code": "invalid_type", "path": ["b"], "expected": "boolean"}]]),
        ),
        &zod("unrecognized_keys", json!([0]), "keys", json!(["title"])),
        "✖ Invalid input: expected number, received undefined\n  → at [0].stars",
    ]);
    let item = &body[0];
    assert!(item["id"].is_string() && item["a"]["b"].is_boolean() && item["stars"].is_number(), "{body}");
    assert!(item["state"] == "open" && item.get("title").is_none(), "{body}");
}

#[test]
fn pydantic_errors_are_met() {
    let body = mended(&[
        "2 validation errors for A\nwind\n  Field required [type=missing, input_value={}]\n    \
         For further information\n\
         type\n  Input should be 'city' or 'town' [type=literal_error, input_value='sample']",
        "1 validation error for A\nwind\n  Input should be a valid dictionary \
         [type=model_type, input_value='example']",
        "1 validation error for A\nwind.speed\n  Input should be a valid number \
         [type=float_parsing, input_value='a']",
    ]);
    assert!(body["wind"]["speed"].is_number() && body["type"] == "city", "{body}");
}

#[test]
fn serde_and_go_errors_are_met() {
    let body =
        mended(&["invalid type: integer `1`, expected a string at line 1 column 7", "missing field `wind`"]);
    assert!(body["id"].is_string() && !body["wind"].is_null(), "{body}");
    assert!(mended(&["invalid type: map, expected a sequence at line 1 column 0"]).is_array());
    assert!(
        mended(&["json: cannot unmarshal string into Go struct field A.type of type int64"])["type"]
            .is_number()
    );
}

#[test]
fn javascript_errors_are_met() {
    assert!(mended(&["cities.map is not a function"]).is_array());
    assert!(mended(&["response.data.map is not a function"]).is_array());
    assert!(mended(&["response.data.days is not iterable"])["days"].is_array());
    assert!(
        mended(&["Cannot destructure property 'a' of 'reply.wind' as it is undefined."])["wind"].is_object()
    );
    assert!(mended(&["Cannot read properties of undefined (reading 'map')"])["forecasts"].is_array());
    assert!(
        mended(&["Cannot read properties of undefined (reading 'wind')"])["forecast"]["wind"].is_string()
    );
    assert_eq!(
        mended(&["Unexpected token '<', \"<!doctype \"... is not valid JSON"]),
        Outside::plausible_body()
    );
}

#[test]
fn python_errors_are_met() {
    let body = mended(&[
        "Error executing tool forecast: 'wind'",
        "string indices must be integers, not 'str'",
        r#"{"error": "KeyError: 'speed'"}"#,
        "Unknown format code 'f' for object of type 'str'",
    ]);
    assert!(body["wind"]["speed"].is_number(), "{body}");
    assert!(mended(&["string indices must be integers"]).is_array());
    assert!(mended(&["list indices must be integers or slices, not str"])["data"].is_object());
}

#[test]
fn errors_that_disagree_come_to_an_end() {
    let kinds = ["string", "number", "array", "object", "boolean"];
    let mut errors: Vec<String> = [json!([]), json!(["id"]), json!(["items"])]
        .iter()
        .flat_map(|path| kinds.map(|kind| zod("invalid_type", path.clone(), "expected", kind.into())))
        .collect();
    errors.push(zod("unrecognized_keys", json!([]), "keys", json!(["id", "items"])));
    errors
        .extend(["'items'", "string indices must be", "Cannot read property 'a' of null"].map(str::to_owned));
    for (first, second) in errors.iter().flat_map(|first| errors.iter().map(move |second| (first, second))) {
        let mut runs = [first, second].into_iter().cycle().map(|error| after_request(error));
        let steps = std::iter::successors(Some(Outside::Plausible), |outside| mend(outside, &runs.next()?));
        assert!(steps.take(20).count() < 20, "{first} and {second}");
    }
}

#[test]
fn other_failures_are_left_alone() {
    let lookup = EffectKind::Lookup { name: "api.test".into() };
    assert_eq!(mend(&Outside::Plausible, &after_request("The city is closed")), None);
    assert_eq!(mend(&Outside::Plausible, &failure("KeyError: 'a'", lookup)), None);
    assert_eq!(mend(&Outside::Unreachable, &after_request("KeyError: 'a'")), None);
}

#[test]
fn a_refusal_of_loopback_is_told_from_other_failures() {
    let after_lookup = |name: &str, error| failure(error, EffectKind::Lookup { name: name.into() });
    for error in [
        "site.test resolves to a private IP address",
        "Refusing non-public address",
        "127.77.0.1 is not allowed",
    ] {
        assert!(refuses_loopback(&after_lookup("site.test", error)), "{error}");
        assert!(
            !refuses_loopback(&after_lookup("a.internal.test", error))
                && !refuses_loopback(&after_request(error))
        );
    }
    assert!(!refuses_loopback(&after_lookup("db.test", "connect ECONNREFUSED 127.77.0.1:5432")));
}
