//! Variants of known bugs, and probes in chains, with no model.

use crate::support::Scene;
use crate::support::fixtures::node;

const CHAIN: &str = r#"
[[chain]]
name = "a crate's name stays inside"

[[chain.call]]
tool = "unpack_crate"
arguments = { crate = "lid-off#/canary/${marker}.txt" }
probe = "path-escape"
"#;

#[test]
fn a_saved_finding_s_shape_is_carried_to_its_siblings() {
    let scene = Scene::new();
    let server = node("model/depot.mjs");
    scene.write("chain.toml", CHAIN);
    let first = scene.fuzz("--calls 10 --tool unpack_crate --chains chain.toml", &server).exits(1).report();
    let id = &first.witnessed("path-escape", "unpack_crate", "/crate").id;
    scene.fuzz("--calls 20 --tool weigh_crate", &server).exits(3);
    let like = scene.fuzz(&format!("--calls 20 --tool weigh_crate --like {id}"), &server).exits(1).report();
    like.witnessed("path-escape", "weigh_crate", "/crate");
}

#[test]
fn an_advisory_or_a_contract_brings_a_check_s_probes_forward() {
    let scene = Scene::new();
    let server = node("checks/formula-injection.mjs");
    let server = [server, vec!["flawed".to_owned()]].concat();
    let finds = |flags: &str| {
        scene
            .fuzz(&format!("--calls 12 {flags}"), &server)
            .report()
            .findings
            .iter()
            .any(|it| it.check == "formula-injection")
    };
    scene.write("advisory.json", r#"{"summary": "Exports are unsafe", "cwe_ids": ["CWE-1236"]}"#);
    scene.write("rules.toml", "[tools.add_contact]\nlook-for.'/name' = ['formula-injection']\n");
    assert_eq!(["", "--like advisory.json", "--config rules.toml"].map(finds), [false, true, true]);
}

#[test]
fn what_cannot_be_used_is_named() {
    let scene = Scene::new();
    let server = node("model/depot.mjs");
    scene.fuzz("--like GHSA-aaaa-bbbb-cccc", &server).exits(2).complains("Nothing is looked up online");
    scene.write("chain.toml", CHAIN.replace("path-escape", "hang"));
    scene.fuzz("--chains chain.toml", &server).exits(2).complains("line 3").complains("shell-injection");
}
