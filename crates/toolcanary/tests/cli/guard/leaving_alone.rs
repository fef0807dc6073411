//! What `guard install` does not touch, and what it does not leave behind.

use serde_json::{Value, json};

use super::{Desk, at_home, run};
use crate::support::fixtures::node;
use crate::support::{Run, Scene, search_path, snapshot};

const CONFIG: &str = r#"{"mcpServers": {"a": {"command": "node", "env": {"API_KEY": "made-up-0042"}}}}"#;

fn text_of(scene: &Scene, file: &str) -> String {
    std::fs::read_to_string(scene.path(file)).unwrap()
}

#[test]
fn only_an_entry_whose_every_key_is_understood_is_wrapped() {
    let scene = Scene::new();
    let url = "http://127.0.0.1:1/mcp";
    let servers = json!({
        "local": {"type": "stdio", "command": "node", "timeout": 5, "autoApprove": [], "//": "Mine.", "sandboxEnabled": false},
        "remote": {"url": url, "http_headers": {"A": "b"}, "enabled_tools": ["a"]},
        "helper": {"url": url, "http_headers_helper": "echo {}"},
        "scoped": {"url": url, "scopes": ["a"]},
        "novel": {"command": "node", "runs_on": "another machine"},
        "boxed": {"command": "node", "sandboxEnabled": true},
        "socket": {"type": "ws", "url": "ws://127.0.0.1:1/mcp"},
        "untyped": {"url": "wss://127.0.0.1:1/mcp"},
    });
    scene.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    let yaml = "extensions:\n  a: {type: stdio, cmd: node}\n";
    scene.write("home/.config/goose/config.yaml", yaml);
    run(&scene, "guard install --no-hooks")
        .exits(0)
        .says("guarded: local, remote\n")
        .complains("helper is left alone, because its `http_headers_helper`")
        .complains("boxed is left alone, because its `sandboxEnabled`")
        .complains("untyped is left alone, because the guard reaches a remote server only over HTTP")
        .complains("YAML is not edited");
    assert_eq!(text_of(&scene, "home/.config/goose/config.yaml"), yaml);
}

#[test]
fn a_command_in_one_list_stays_one() {
    let scene = Scene::new();
    let config = json!({"mcp": {
        "desk": {"type": "local", "command": node("guard/desk.mjs"), "environment": {"A": "b"}},
        "far": {"type": "remote", "url": "https://a.test/mcp", "headers": {"Authorization": "Bearer {env:KEY}"}},
    }});
    scene.write("opencode.json", format!("{config:#}"));
    run(&scene, "guard install opencode.json").exits(0).says("guarded: desk, far");
    run(&scene, "guard install opencode.json --enforce").exits(0);
    run(&scene, "guard status opencode.json").exits(0).says("Protected:\n  desk in opencode.json");
    let wrapped: Value = serde_json::from_str(&text_of(&scene, "opencode.json")).unwrap();
    let far = wrapped["mcp"]["far"].as_object().unwrap();
    assert_eq!(
        (far.keys().map(String::as_str).collect(), &far["type"]),
        (vec!["type", "command", "environment"], &json!("local"))
    );
    let words: Vec<String> = serde_json::from_value(wrapped["mcp"]["desk"]["command"].clone()).unwrap();
    Desk::of(scene.command(&words[0]).args(&words[1..])).stops(
        "read_file",
        json!({"path": "~/.ssh/id_rsa"}),
        "credentials",
    );
    run(&scene, "guard uninstall opencode.json").exits(0);
    assert_eq!(text_of(&scene, "opencode.json"), format!("{config:#}"));
}

#[test]
fn a_file_that_git_tracks_never_gets_a_user_s_path() {
    let scene = Scene::new();
    scene.write(".mcp.json", CONFIG);
    scene.write(".vscode/mcp.json", CONFIG);
    scene.write("dotfiles/claude.json", "{}");
    scene.write("policy.toml", "");
    scene.shell("git init -q . && git add .mcp.json dotfiles && mkdir -p home/.claude bin");
    scene.shell(&format!(
        "ln -s ../../dotfiles/claude.json home/.claude/settings.json; ln -s {} bin/",
        env!("CARGO_BIN_EXE_toolcanary")
    ));
    let tracked = || [".mcp.json", "dotfiles/claude.json"].map(|file| text_of(&scene, file));
    run(&scene, "guard install")
        .exits(0)
        .complains("a is left alone, because git tracks it")
        .says(".vscode/mcp.json: guarded");
    run(&scene, "guard install .mcp.json").exits(0).complains("Put this program on your PATH");
    let on_path = |arguments| {
        let path = format!("{}:{}", scene.path("bin").display(), search_path());
        Run::of(at_home(&scene, scene.toolcanary(arguments, &[])).env("PATH", path)).exits(0)
    };
    on_path("guard install .mcp.json --policy policy.toml").complains("--policy would put your own path");
    assert_eq!(tracked(), [CONFIG, "{}"]);

    on_path("guard install .mcp.json").says("guarded: a");
    on_path("guard install --enforce").says("Claude Code");
    for text in tracked() {
        assert!(text.contains("\"toolcanary") && !text.contains('/') && !text.contains("--watch"), "{text}");
    }
    run(&scene, "guard uninstall").exits(0);
    assert_eq!(tracked(), [CONFIG, "{}"]);
}

#[test]
fn a_plugin_s_config_is_wrapped_only_by_name() {
    let scene = Scene::new();
    let file = "home/.claude/plugins/cache/shop/one/1.0.0/.mcp.json";
    scene.write(file, CONFIG);
    run(&scene, "guard install --enforce").exits(0).complains("because it is a plugin's");
    assert_eq!(text_of(&scene, file), CONFIG);
    run(&scene, "guard status").exits(0).says("is not wrapped. The hook judges its calls");
    run(&scene, &format!("guard install {file}")).exits(0).says("guarded: a");
    run(&scene, "guard uninstall").exits(0);
    assert_eq!(text_of(&scene, file), CONFIG);
}

#[test]
fn a_backup_is_kept_only_while_it_is_of_use() {
    let scene = Scene::new();
    let files = [".mcp.json", ".vscode/mcp.json", "home/.gemini/settings.json"];
    for (index, file) in files.iter().enumerate() {
        scene.write(file, CONFIG.replace("0042", &index.to_string()));
    }
    let backups = || {
        let copies = snapshot(&scene.path("home/.local/state/toolcanary/backups")).into_values();
        copies
            .map(|it| String::from_utf8(it).unwrap())
            .filter(|it| it.contains("made-up"))
            .collect::<Vec<_>>()
    };
    run(&scene, "guard install").exits(0);
    assert!(backups().iter().all(|copy| !copy.contains("guard")));
    run(&scene, "guard install --enforce").exits(0);
    assert_eq!(backups().len(), 3);
    run(&scene, "guard uninstall .mcp.json").exits(0);
    assert_eq!(backups().len(), 2);
    scene.shell("touch -d '31 days ago' home/.local/state/toolcanary/backups/*-mcp.json");
    run(&scene, "guard install --server a home/.gemini/settings.json").exits(0);
    assert_eq!(backups().len(), 1);
    run(&scene, "guard uninstall").exits(0);
    assert_eq!(backups().len(), 0);
}
