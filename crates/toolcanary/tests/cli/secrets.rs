//! The user's secrets reach no report and no saved state.

use toolcanary_text::encodings::spellings;
use toolcanary_text::shorten;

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

/// A copy of the talkative server among secrets of every origin. Returns its command, its flags and those
/// secrets.
pub fn among_secrets(scene: &Scene) -> (Vec<String>, &'static str, Vec<&'static str>) {
    scene.copy_fixture("plain", "project");
    scene.write("data/app.json", r#"{"db": {"password": "Js3in6json1file"}}"#);
    scene.write("data/app.yaml", "api_token: Ya4in7yaml2file\n");
    scene.write("data/app.ini", "[db]\npassword = plain words in ini\n");
    let command =
        words("node project/talkative.mjs --api-key Fl2on5command8line pg://ann:Ur1in4the7url@db.test/x");
    let secrets = vec![
        "Js3in6json1file",
        "Ya4in7yaml2file",
        "plain words in ini",
        "Fl2on5command8line",
        "Ur1in4the7url",
        "En6in3a9variable",
        "Sr7built4in9source",
        "Ln5quoted2in8line",
    ];
    (command, "--env DATABASE_URL=pg://ann:En6in3a9variable@db.test/x", secrets)
}

pub fn assert_holds_none(place: &str, text: &str, secrets: &[&str]) {
    let lowered = text.to_lowercase();
    for secret in secrets {
        for form in [secret.to_string(), secret.replace(' ', "%20")].into_iter().chain(spellings(secret)) {
            let at = lowered.find(&form.to_lowercase());
            assert!(
                at.is_none(),
                "{secret} is in {place}: {}",
                shorten(&text[text.floor_char_boundary(at.unwrap().saturating_sub(80))..], 400)
            );
        }
    }
}

#[test]
fn secrets_of_every_origin_reach_no_way_out_in_any_encoding() {
    let scene = Scene::new();
    let (server, flags, secrets) = among_secrets(&scene);
    let mut written = Vec::new();
    for format in ["text", "json", "sarif", "html"] {
        let arguments = format!(
            "--calls 90 --tool read_note --tool connect_0 --tool connect_12 --tool connect_18 \
             --tool connect_22 --tool connect_25 --tool connect_30 {flags} --format {format}"
        );
        let run = scene.run(&fuzz_arguments(&arguments), &server).exits(1);
        written.push((format!("the {format} report"), run.stdout + &run.stderr));
    }
    let report: serde_json::Value =
        serde_json::from_str(&written[1].1[..=written[1].1.rfind('}').unwrap()]).unwrap();
    let finding =
        report["findings"].as_array().unwrap().iter().find(|it| it["check"] == "path-escape").unwrap();
    assert!(finding.to_string().contains("password: \\\"[redacted]"), "its line is quoted: {finding}");

    let replayed =
        scene.run(&format!("replay {}", finding["id"].as_str().unwrap()), &[]).exits(1).complains("api-key");
    written.push(("the replay".to_owned(), replayed.stdout + &replayed.stderr));
    let scan = scene.scan(&format!("--pin --workspace data {flags}"), &server);
    written.push(("the scan".to_owned(), scan.stdout + &scan.stderr));
    scene.run(&format!("init --workspace data {flags}"), &server).exits(0);
    // A definition is pinned as the server gives it, so that its source cannot hide a change from the lock
    // file.
    assert_holds_none(
        "the lock file",
        &std::fs::read_to_string(scene.path("toolcanary.lock")).unwrap(),
        &secrets[..6],
    );
    let kept = ["toolcanary.toml"].map(|name| (scene.path(name), std::fs::read(scene.path(name)).unwrap()));
    for (path, content) in snapshot(&scene.path(".toolcanary")).into_iter().chain(kept) {
        written.push((path.display().to_string(), String::from_utf8_lossy(&content).into_owned()));
    }
    for (place, text) in &written {
        assert_holds_none(place, text, &secrets);
    }
}

#[test]
fn a_pinned_skill_keeps_its_secret_out_of_the_lock_file_and_still_shows_a_change() {
    let scene = Scene::new();
    let skill = |password: &str| {
        scene.write(
            "notes/SKILL.md",
            format!("---\nname: notes\ndescription: Keeps notes.\n---\nDB_PASSWORD={password}\n"),
        )
    };
    skill("Sk1in5a7skill");
    scene.write("notes/logo.png", b"\x89PNG\xE0");
    scene.scan("notes --pin", &[]).exits(0);
    assert_holds_none(
        "the lock file",
        &std::fs::read_to_string(scene.path("toolcanary.lock")).unwrap(),
        &["Sk1in5a7skill"],
    );
    scene.scan("notes", &[]).exits(0);
    skill("An0ther2value4");
    let changed = scene.scan("notes", &[]).exits(1).says("definition-changed");
    assert_holds_none("the report", &changed.stdout, &["Sk1in5a7skill", "An0ther2value4"]);
    skill("Sk1in5a7skill");
    scene.write("notes/logo.png", b"\x89PNG\xE1");
    scene.scan("notes", &[]).exits(1).says("logo.png");
}
