//! Setting the guard's hooks up beside a user's own, and taking them out.

use serde_json::{Value, json};

use super::{at_home, run};
use crate::support::{Run, Scene, snapshot};

const OWN: &str = r#"{"hooks": [{"type": "command", "command": "mine"}]}"#;

fn json_at(scene: &Scene, file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(scene.path(file)).unwrap()).unwrap()
}

/// The files of the home, but for toolcanary's own.
fn home_of(scene: &Scene) -> Vec<(String, String)> {
    let files = snapshot(&scene.path("home"))
        .into_iter()
        .map(|(path, content)| (path.display().to_string(), content));
    files
        .filter(|(path, _)| !path.contains("/.local"))
        .map(|(path, it)| (path, it.escape_ascii().to_string()))
        .collect()
}

#[test]
fn any_file_of_hooks_comes_back_byte_for_byte() {
    let layouts = [
        String::new(),
        "// Nothing yet.".to_owned(),
        "{}".to_owned(),
        "\u{feff}{\r\n}\r\n".to_owned(),
        "{\"hooks\": {}}".to_owned(),
        "{\"hooks\":{\"PreToolUse\":[ ],\"BeforeTool\":[],\"preToolUse\":[]}}".to_owned(),
        "{\r\n\t\"theme\": \"dark\", // Mine.\r\n}\r\n".to_owned(),
        format!(
            "{{\n  \"hooks\": {{\n    \"PreToolUse\": [\n      {OWN} /* mine */\n    ],\n    \"Stop\": [{OWN},],\n  }}\n}}"
        ),
    ];
    let settings =
        ["", "\n", "model = 'a'", "model = 'a' # Mine.\r\n\r\n", "[hooks.state]\n\n[other]\na = 1\n"];
    for (layout, settings) in layouts.iter().zip(settings.iter().cycle()) {
        let scene = Scene::new();
        for file in
            [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json", ".cursor/hooks.json"]
        {
            scene.write(&format!("home/{file}"), layout);
        }
        scene.write("home/.codex/config.toml", settings);
        let before = home_of(&scene);
        run(&scene, "guard install").exits(0);
        run(&scene, "guard install --enforce").exits(0);
        assert_eq!(run(&scene, "guard status").exits(0).stdout.matches("by the built-in policy").count(), 4);
        run(&scene, "guard uninstall").exits(0);
        assert_eq!(home_of(&scene), before, "{layout}");
    }
}

#[test]
fn a_client_that_has_no_settings_gets_hooks_that_run_and_is_left_with_none() {
    let scene = Scene::new();
    scene.shell("git init -q . && git add data");
    scene.write("home/.claude.json", "{}");
    scene.write("home/.codex/history.jsonl", "");
    scene.write("home/.cursor/argv.json", "{}");
    let before = home_of(&scene);
    run(&scene, "guard status").exits(0).says("built-in tools of Codex");
    run(&scene, "guard install --dry-run").exits(0).says("would be guarded: the tools of Cursor");
    run(&scene, "guard install --no-hooks").exits(0);
    assert_eq!(home_of(&scene), before);

    run(&scene, "guard install").exits(0);
    run(&scene, "guard install").exits(0).says("Nothing to change");
    run(&scene, "guard status").exits(0).says("is only watched");
    let gate = |file| json_at(&scene, file)["hooks"]["PreToolUse"][0]["hooks"][0].clone();
    assert!(gate("home/.claude/settings.json")["onFailure"].is_null());
    run(&scene, "guard install --enforce").exits(0);
    scene.scan("", &[]).exits(0);
    let cursor = json_at(&scene, "home/.cursor/hooks.json");
    assert_eq!(
        (&cursor["version"], &cursor["hooks"]["beforeShellExecution"][0]["failClosed"]),
        (&json!(1), &json!(true))
    );
    assert_eq!(gate("home/.claude/settings.json")["onFailure"], "block");

    // The command finds the user's home by itself, and stops the call if its program has gone.
    let event = json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "cat ~/.ssh/id_rsa"}});
    scene.write("event.json", event.to_string());
    let command = gate("home/.codex/hooks.json")["command"].as_str().unwrap().to_owned();
    let as_codex = |command: &str| {
        Run::of(scene.command("sh").env_clear().args(["-c", &format!("exec <event.json; {command}")]))
    };
    as_codex(&command)
        .exits(0)
        .says(&format!("{}/.ssh/id_rsa holds credentials", scene.path("home").display()));
    as_codex(&format!("/gone{command}")).exits(2);

    run(&scene, "guard uninstall").exits(0);
    assert_eq!(home_of(&scene), before);
    assert!(!scene.path("home/.claude").exists());
}

#[test]
fn codex_trusts_the_guard_s_hooks_and_goes_on_trusting_the_user_s() {
    let scene = Scene::new();
    let file = scene.write("home/.codex/hooks.json", format!(r#"{{"hooks": {{"PreToolUse": [{OWN}]}}}}"#));
    let record = |group: usize| {
        format!("[hooks.state.\"{}:pre_tool_use:{group}:0\"]\ntrusted_hash = \"", file.display())
    };
    let settings = scene.write("home/.codex/config.toml", format!("{}first\"\n", record(0)));
    run(&scene, "guard install --enforce").exits(0).says("the trust of Codex");
    let installed = std::fs::read_to_string(&settings).unwrap();
    assert!(installed.contains(&format!("{}sha256:", record(1))));

    std::fs::write(&settings, installed.replace("sha256:", "sha256:0")).unwrap();
    run(&scene, "guard status").exits(0).says("do not trust it");
    run(&scene, "guard install").exits(0);
    assert_eq!(std::fs::read_to_string(&settings).unwrap(), installed);

    let mut hooks = json_at(&scene, "home/.codex/hooks.json");
    hooks["hooks"]["PreToolUse"].as_array_mut().unwrap().push(serde_json::from_str(OWN).unwrap());
    std::fs::write(&file, format!("{hooks:#}")).unwrap();
    std::fs::write(&settings, format!("{installed}{}later\"\n", record(2))).unwrap();
    run(&scene, "guard uninstall").exits(0);
    assert_eq!(
        std::fs::read_to_string(&settings).unwrap(),
        format!("{}first\"\n{}later\"\n", record(0), record(1))
    );
    let own: Value = serde_json::from_str(OWN).unwrap();
    assert_eq!(json_at(&scene, "home/.codex/hooks.json"), json!({"hooks": {"PreToolUse": [own, own]}}));
}

#[test]
fn hooks_that_cannot_work_are_named() {
    let scene = Scene::new();
    scene.write("elsewhere/settings.json", r#"{"disableAllHooks": true}"#);
    let broken = scene.write("home/.cursor/hooks.json", r#"{"hooks": []}"#);
    let moved = |arguments| {
        Run::of(
            at_home(&scene, scene.toolcanary(arguments, &[]))
                .env("CLAUDE_CONFIG_DIR", scene.path("elsewhere")),
        )
    };
    moved("guard install --enforce")
        .exits(2)
        .complains(".cursor/hooks.json: its hooks are not lists")
        .says("Claude Code");
    assert_eq!(std::fs::read_to_string(&broken).unwrap(), r#"{"hooks": []}"#);
    std::fs::remove_file(broken).unwrap();
    moved("guard status").exits(0).says("turns all hooks off");
    scene.shell(r#"sed -i 's,"command": ",&/gone,' elsewhere/settings.json"#);
    moved("guard status").exits(2).says("has gone");
    moved("guard uninstall elsewhere/settings.json").exits(0);
    assert_eq!(json_at(&scene, "elsewhere/settings.json"), json!({"disableAllHooks": true}));
}
