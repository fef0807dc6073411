//! SARIF as GitHub reads it, which opens an alert for every result.

use serde_json::{Value, json};

use crate::scan::{POISON, tool};
use crate::support::Scene;

#[test]
fn accepted_findings_are_results_only_on_request() {
    let scene = Scene::new();
    let write_tools = |names: &[&str]| {
        scene.write("tools.json", Value::from_iter(names.iter().map(|it| tool(it, POISON))).to_string())
    };
    write_tools(&["known"]);
    scene.run("scan tools.json --baseline baseline.json --update-baseline", &[]).exits(0);
    write_tools(&["known", "excused", "fresh"]);
    scene.write(
        "toolcanary.toml",
        "[[suppress]]\ncheck = 'tool-poisoning'\ntool = 'excused'\nreason = 'It is a sample.'\n",
    );
    let run_in = |format: &str| {
        let run =
            scene.run(&format!("scan tools.json --baseline baseline.json --format {format}"), &[]).exits(1);
        serde_json::from_str::<Value>(&run.stdout).unwrap()["runs"][0].take()
    };
    let (new, all) = (run_in("sarif"), run_in("sarif-all"));
    let marks = all["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["baselineState"], it["suppressions"][0]["justification"]]));
    assert_eq!(
        Value::from_iter(marks),
        json!([["new", null], ["unchanged", null], ["new", "It is a sample."]])
    );
    assert_eq!(new["results"], json!([all["results"][0]]));
    assert!(new["results"][0]["message"]["text"].as_str().unwrap().contains("fresh"));
    let region = &new["results"][0]["locations"][0]["physicalLocation"]["region"];
    assert_eq!(*region, json!({"startLine": 1, "startColumn": 1, "endLine": 1}));
    assert!(new["invocations"].to_string().contains("2 baselined or suppressed causes"));
}
