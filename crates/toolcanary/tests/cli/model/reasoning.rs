//! Models that refuse some parameters, or think until their tokens are gone.

use serde_json::{Value, json};

use super::Lab;

/// Returns the warnings, the requests that were counted, and the cap and the effort of each that was sent.
fn scan(lab: &Lab, flags: &str) -> (String, Value, Value) {
    lab.scene.write("tools.json", r#"[{"name": "a", "description": "Shows a menu."}]"#);
    let report = lab.run(&format!("scan tools.json --format json --model {flags}"), &[]).report();
    let sent = lab.requests().into_iter().map(|request| {
        let body = &request["body"];
        let cap = body.get("max_completion_tokens").unwrap_or(&body["max_tokens"]);
        json!([cap, body.get("reasoning_effort").unwrap_or(&body["output_config"]["effort"])])
    });
    (report.warnings.join("\n"), report.model["requests"].clone(), sent.collect())
}

#[test]
fn refused_parameters_cost_nothing_and_thoughts_get_room() {
    let lab = Lab::new();
    let (first, second) = (json!([8192, null]), json!([32768, "low"]));
    for (flags, counted, sent) in [
        ("openai:reasoning --model-budget 1", 1, json!([first, first, first])),
        ("openai:thinking --model-save saved", 2, json!([first, second])),
        ("anthropic:thinking", 2, json!([first, second])),
        ("openai:thinking-rigid", 2, json!([first, second, [32768, null]])),
        ("anthropic:thinking-small", 2, json!([first, second, [8192, "low"]])),
    ] {
        let (warnings, requests, seen) = scan(&lab, flags);
        assert!(!warnings.contains("goes on without"), "{flags}: {warnings}");
        assert_eq!((requests, seen), (counted.into(), sent), "{flags}");
    }
    let replayed =
        lab.scene.run("scan tools.json --format json --model-replay saved/record.json", &[]).report();
    assert_eq!(replayed.model["replayed"], 1);
    for (flags, counted) in [("openai:thinking --model-budget 1", 1), ("openai:thinking-endless", 2)] {
        let (warnings, requests, _) = scan(&lab, flags);
        assert!(warnings.contains("ran out of tokens") && requests == counted, "{flags}: {warnings}");
    }
}
