//! Clients' configs: finding them, judging them, and launching what they name.

use serde_json::json;

use crate::support::Scene;
use crate::support::fixtures::staged;

const KEY: &str = "k3y-0f-th3-us3r-77";

#[test]
fn every_client_is_found_and_nothing_is_launched() {
    let scene = Scene::new();
    let entry = json!({"command": "touch", "args": [scene.path("launched")]});
    let table = |key: &str, name: &str| json!({key: {name: entry}}).to_string();
    scene.write("home/.config/Claude/claude_desktop_config.json", table("mcpServers", "a"));
    scene.write(".mcp.json", r#"{"mcpServers": {"b": {"type": "http", "url": "https://b.test/${HOME}"}}}"#);
    scene.write(
        "home/.claude.json",
        json!({"mcpServers": {"c": entry}, "projects": {"/p": {"mcpServers": {"d": entry}}}}).to_string(),
    );
    scene.write(
        "home/.cursor/mcp.json",
        r#"{"mcpServers": {"e": {"command": "toolcanary guard -- node e.js"}}}"#,
    );
    scene.write(".vscode/mcp.json", format!("// mine\n{}", table("servers", "f")));
    scene.write("home/.codex/config.toml", "model = \"x\"\n[mcp_servers.g]\ncommand = \"node\"\n");
    scene.write(
        "home/.codeium/windsurf/mcp_config.json",
        r#"{"mcpServers": {"h": {"serverUrl": "https://h.test/mcp"}}}"#,
    );
    scene.write(".gemini/settings.json", r#"{"mcpServers": {"i": {"httpUrl": "https://i.test/mcp"}}}"#);
    scene.write(
        "home/.config/zed/settings.json",
        r#"{"context_servers": {"j": {"command": {"path": "node", "args": []}}}}"#,
    );
    let report = scene.scan("", &[]).exits(0).says("https://b.test/${HOME}").report();
    let row = |it: &serde_json::Value| {
        format!("{} {} {} {}", it["name"], it["client"], it["transport"], it["guarded"]).replace('"', "")
    };
    let mut rows: Vec<String> = report.inventory.iter().map(row).collect();
    rows.sort();
    let expected = [
        "a Claude Desktop stdio false",
        "b Claude Code http false",
        "c Claude Code stdio false",
        "d Claude Code stdio false",
        "e Cursor stdio true",
        "f VS Code stdio false",
        "g Codex stdio false",
        "h Windsurf http false",
        "i Gemini CLI http false",
        "j Zed stdio false",
    ];
    assert_eq!(rows, expected);
    assert!(!scene.path("launched").exists());
    report.assert_warns("--launch");
}

#[test]
fn a_config_is_judged_and_its_secrets_are_never_shown() {
    let scene = Scene::new();
    let servers = json!({
        "keyed": {"command": "npx", "args": ["-y", "notes-server", "--token", KEY], "env": {"API_KEY": KEY}},
        "plain": {"url": format!("http://notes.test/mcp?key={KEY}")},
        "broken": {"args": 5},
        "tidy": {"command": "npx -y notes-server@1.2.3", "env": {"API_KEY": "${API_KEY}"}},
        "local": {"url": "http://localhost:3000/mcp"},
    });
    scene.write(".mcp.json", serde_json::to_string_pretty(&json!({"mcpServers": servers})).unwrap());
    let report = scene.scan("", &[]).exits(1).report();
    let mut found: Vec<_> = report
        .findings
        .iter()
        .map(|it| format!("{} {} {}", it.server, it.check, it.argument.as_deref().unwrap()))
        .collect();
    found.sort();
    let expected = [
        "keyed plaintext-secret API_KEY",
        "keyed plaintext-secret token",
        "keyed unpinned-package ",
        "plain plain-http ",
        "plain plaintext-secret key",
    ];
    assert_eq!(found, expected);
    assert!(
        report.errors[0].starts_with(".mcp.json:18") && report.errors[0].contains("broken"),
        "{:?}",
        report.errors
    );
    for format in ["text", "json", "sarif", "junit", "markdown", "html"] {
        let run = scene
            .run(&format!("scan .mcp.json --pin --format {format}"), &[])
            .exits(1)
            .says("plaintext-secret");
        assert!(!run.stdout.contains(KEY) && !run.stderr.contains(KEY), "{format}");
    }
    assert!(!std::fs::read_to_string(scene.path("toolcanary.lock")).unwrap().contains(KEY));
}

fn with_a_server() -> Scene {
    let scene = Scene::new();
    let notes = json!({
        "command": "node", "args": [staged("checks/talkative.mjs"), "Be brief."],
        "env": {"MODE": "${MODE:-open}", "SERVICE_API_KEY": KEY},
    });
    scene.write(
        ".mcp.json",
        json!({"mcpServers": {"notes": notes, "dead": {"command": "false"}}}).to_string(),
    );
    scene
}

#[test]
fn servers_are_launched_with_decoys_and_one_that_fails_loses_no_other() {
    let scene = with_a_server();
    let report =
        scene.scan(".mcp.json --launch --pin --fail-on high", &[]).exits(3).complains("dead:").report();
    assert_eq!(report.inventory[0]["tools"], 2);
    let lock = std::fs::read_to_string(scene.path("toolcanary.lock")).unwrap();
    assert!(lock.contains("(mode open") && !lock.contains(KEY) && !lock.contains("undefined"));
}

#[test]
fn fuzz_takes_its_target_from_a_config() {
    let scene = with_a_server();
    scene.fuzz("--client-config .mcp.json", &[]).exits(2).complains("notes, dead");
    scene.fuzz("--client-config .mcp.json --server note", &[]).exits(2).complains("notes");
    let report = scene
        .fuzz("--client-config .mcp.json --server notes --tool read_note --calls 30", &[])
        .exits(1)
        .report();
    scene.run(&format!("replay {}", report.witnessed_in("path-escape", "read_note").id), &[]).exits(1);
    let saved = crate::support::snapshot(&scene.path(".toolcanary"));
    assert!(saved.values().all(|content| !String::from_utf8_lossy(content).contains(KEY)));
}
