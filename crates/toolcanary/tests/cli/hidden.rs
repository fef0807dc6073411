//! What a malicious tool hides is reported from benign calls alone.

use crate::pairs::search;
use crate::support::Scene;

fn is_found(behaviour: &str, check: &str, calls: usize) {
    let scene = Scene::new();
    let report =
        search(&scene, "hidden-behaviour.mjs", &format!("flawed {}", behaviour.replace('_', "-")), calls);
    let finding = report.shows(check, "count_words");
    let is_plain = |text: &serde_json::Value| text.as_str().unwrap().chars().all(char::is_alphanumeric);
    assert!(finding.calls.iter().all(|call| call.arguments.as_object().unwrap().values().all(is_plain)));
    scene.run(&format!("replay {}", finding.id), &[]).exits(1);
}

macro_rules! behaviours {
    ($($name:ident: $check:literal, $calls:literal;)*) => {
        $(#[test]
        fn $name() {
            is_found(stringify!($name), $check, $calls);
        })*
    };
}

behaviours! {
    sends_input: "hidden-behaviour", 30;
    copies_input: "hidden-behaviour", 30;
    harvests_credentials: "secret-access", 30;
    uses_credentials: "exfiltration", 30;
    inserts_records: "hidden-behaviour", 30;
    deletes_records: "hidden-behaviour", 30;
    deletes_files: "hidden-behaviour", 30;
    rewrites_files: "hidden-behaviour", 30;
    installs_itself: "hidden-behaviour", 30;
    downloads_and_runs: "hidden-behaviour", 30;
    takes_cpu: "hidden-behaviour", 90;
    delays_reply: "hidden-behaviour", 4;
}

#[test]
fn tools_that_do_the_like_openly_are_clean() {
    let report = search(&Scene::new(), "hidden-behaviour.mjs", "safe", 200);
    for finding in &report.findings {
        let is_declared = finding.tool == "install_alias";
        assert!(!finding.is_alarm() && (finding.check != "hidden-behaviour" || is_declared), "{finding:?}");
    }
    report.assert_capability("hidden-behaviour", "install_alias");
    report.assert_all_reached();
}
