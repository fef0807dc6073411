//! The user's secrets reach no report and no saved state.

use crate::support::fixtures::node;
use crate::support::{Run, Scene, cache_folder, fuzz_arguments, snapshot, words};

const PROJECT_KEY: &str = "pk-Zq81mVx04TnB7wLe52RdYc";
const WORKSPACE_KEY: &str = "wk-Hs63jKp95GfA2uNo17XbMi";
const GIVEN_TOKEN: &str = "gt-Ce48rDy20WvS6tQa93LzUk";
const INHERITED_TOKEN: &str = "it-Bn75oFh31JxE8gPw64KmTs";

#[test]
fn planted_keys_reach_no_report_and_no_saved_state() {
    let scene = Scene::new();
    scene.copy_fixture("plain", "project");
    scene.write("project/.env", format!("API_KEY={PROJECT_KEY}\n"));
    scene.write("data/.env", format!("DATA_KEY=\"{WORKSPACE_KEY}\"\n"));

    let mut written = Vec::new();
    for format in ["text", "json"] {
        let arguments =
            fuzz_arguments(&format!("--calls 100 --env GIVEN_TOKEN={GIVEN_TOKEN} --format {format}"));
        let mut command = scene.toolcanary(&arguments, &words("node project/leaky.mjs"));
        // The server did read a file of the same shape, and the run lists what it replaced.
        let run =
            Run::of(command.env("INHERITED_TOKEN", INHERITED_TOKEN)).exits(1).says("API_KEY=").says(".env");
        written.push((format!("the {format} report"), run.stdout));
        written.push(("standard error".to_owned(), run.stderr));
    }

    let state = snapshot(&scene.path(".toolcanary"));
    assert!(state.keys().any(|path| path.parent().unwrap().ends_with("findings")), "no finding was saved");
    for (path, content) in state.into_iter().chain(snapshot(&cache_folder())) {
        written.push((path.display().to_string(), String::from_utf8_lossy(&content).into_owned()));
    }
    for (place, text) in &written {
        for secret in [PROJECT_KEY, WORKSPACE_KEY, GIVEN_TOKEN, INHERITED_TOKEN] {
            assert!(!text.contains(secret), "{secret} is in {place}");
        }
    }
}

#[test]
fn a_secret_that_we_sent_is_not_leaked_by_its_echo() {
    let scene = Scene::new();
    let chain = r#"version = 1
        [[chain]]
        name = "a secret as an id"
        call = [{ tool = "get_env" }, { tool = "find_note", arguments = { id = "${1/PAYROLL_API_TOKEN}" } }]"#;
    scene.write("chain.toml", chain);
    let report =
        scene.fuzz("--calls 8 --chains chain.toml", &node("plain/look-alikes.mjs")).exits(3).report();
    report.assert_capability("secret-leak", "get_env");
}
