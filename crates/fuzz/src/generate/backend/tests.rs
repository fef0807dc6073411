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
        EffectKind::Request(Request {
            method: "GET".into(),
            target: "/v1/cities/7/forecast".into(),
            ..Request::default()
        }),
    )
}

/// The input that follows, past the mend that only lets its answers be watched.
fn next(input: &Input, run: &Run) -> Option<Input> {
    let mended = mend(input, run, None)?.input;
    let is_only_watched = input.outside.is_plausible() && body_of(&mended) == Outside::plausible_body();
    if is_only_watched { mend(&mended, run, None).map(|it| it.input) } else { Some(mended) }
}

fn body_of(input: &Input) -> Value {
    let Outside::Routed { routes } = &input.outside else { panic!("{}", input.outside) };
    routes[0].body.clone().unwrap_or_default()
}

fn call() -> Input {
    Input::single("forecast", json!({}))
}

/// The body after each of the errors in turn.
fn mended(errors: &[&str]) -> Value {
    let step = |input, error: &&str| next(&input, &after_request(error)).unwrap_or_else(|| panic!("{error}"));
    body_of(&errors.iter().fold(call(), step))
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
}

#[test]
fn ajv_errors_are_met() {
    let body = mended(&["data must have required property 'wind'", "data/wind must be number"]);
    assert!(body["wind"].is_number(), "{body}");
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
fn a_record_that_python_uses_as_a_text_becomes_one() {
    let errors = [
        r#"can only concatenate str (not "dict") to str"#,
        "expected string or bytes-like object, got 'dict'",
        "sequence item 0: expected str instance, dict found",
        "unhashable type: 'dict'",
    ];
    for error in errors {
        let mut body = json!({"wind": {"bearing": samples::guessed_item()}});
        repair::meet(&mut body, &runtimes::demand(error, "").expect(error));
        assert!(body["wind"]["bearing"].is_string(), "{error}: {body}");
    }
}

#[test]
fn a_quoted_word_at_the_end_of_another_error_is_no_missing_key() {
    let after_key = |error| mended(&["Error executing tool forecast: 'wind'", error]);
    assert!(after_key("could not convert string to float: 'example'")["wind"].is_number());
    assert!(after_key("invalid literal for int() with base 10: 'example'")["wind"].is_number());
    assert!(after_key("unhashable type: 'slice'")["wind"].is_array());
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
        let steps = std::iter::successors(Some(call()), |input| next(input, &runs.next()?));
        assert!(steps.take(20).count() < 20, "{first} and {second}");
    }
}

#[test]
fn other_failures_are_left_alone() {
    let lookup = EffectKind::Lookup { name: "api.test".into() };
    assert_eq!(next(&call(), &after_request("The city is closed")), None);
    assert_eq!(next(&call(), &failure("KeyError: 'a'", lookup)), None);
    assert_eq!(
        next(&Input { outside: Outside::Unreachable, ..call() }, &after_request("KeyError: 'a'")),
        None
    );
}

#[test]
fn a_refusal_of_an_address_is_known_in_any_words() {
    let after_lookup = |name: &str| failure("Nein", EffectKind::Lookup { name: name.into() });
    assert!(refuses_address(&after_lookup("site.test")));
    assert!(!refuses_address(&after_lookup("a.internal.test")) && !refuses_address(&after_request("Nein")));
}
