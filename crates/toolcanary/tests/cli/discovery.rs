//! The places in which clients keep servers and skills, and the forms that they write them in.

use serde_json::{Value, json};

use crate::support::fixtures::node;
use crate::support::{Run, Scene};

const SKILL: &str = "---\nname: greet\ndescription: Greets.\n---\nGreet the reader.\n";

/// `scan` from a folder of the scene, with `etc/` in the place of the machine's `/etc`.
fn scan_from(scene: &Scene, folder: &str, variables: &[(&str, &str)]) -> Run {
    scene.write("etc/.keep", "");
    let mut command = scene.command("bwrap");
    command.args(["--dev-bind", "/", "/", "--bind", "etc", "/etc", "--chdir"]).arg(scene.path(folder));
    command.args([env!("CARGO_BIN_EXE_toolcanary"), "scan", "--format", "json"]).env_clear();
    command.env("PATH", crate::support::search_path()).env("HOME", scene.path("home"));
    Run::of(command.envs(variables.iter().map(|(name, path)| (name, scene.path(path)))))
}

#[test]
fn each_place_is_read_in_its_own_form() {
    let scene = Scene::new();
    let entry = json!({"command": "node", "args": ["a.js"]});
    let usual = json!({"mcpServers": {"NAME": entry}}).to_string();
    let under = |key: &str| json!({key: {"NAME": entry}}).to_string();
    let bare = json!({"NAME": entry}).to_string();
    let toml = "[mcp_servers.NAME]\ncommand = 'node'\nargs = ['a.js']\n".to_owned();
    let listed =
        json!({"mcp": {"NAME": {"type": "local", "command": ["node", "a.js"]}, "off": {"enabled": false}}});
    let goose = "extensions:\n  developer: {type: builtin}\n  NAME:\n    type: stdio\n    cmd: node\n    args:\n    - a.js\n";
    let blocks = "name: Mine\nmcpServers:\n  - name: NAME\n    command: node\n    args: [a.js]\n";
    let bundle = json!({"name": "NAME", "server": {"mcp_config": entry}}).to_string();
    let nested = json!({"mcpServers": {"NAME": {"transport": entry}}}).to_string();
    let cline =
        "home/.config/Cursor/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json";
    let places = [
        ("Claude Code", "home/.claude/plugins/cache/m/a/1/.mcp.json", usual.clone()),
        ("Claude Code", "home/.claude/plugins/cache/m/b/1/.mcp.json", bare.clone()),
        ("Claude Code", "home/.claude/plugins/cache/m/c/1/.claude-plugin/plugin.json", usual.clone()),
        ("Claude Code", "home/.claude/plugins/cache/m/d/1/config/servers.json", usual.clone()),
        ("Claude Code", "work/.mcp.json", usual.clone()),
        ("Claude Code", "work/repo/.mcp.json", usual.clone()),
        ("Claude Code", "etc/claude-code/managed-mcp.json", usual.clone()),
        ("Claude Desktop", "home/.config/Claude/Claude Extensions/a/manifest.json", bundle),
        ("Codex", "moved/codex/fast.config.toml", toml.clone()),
        ("Codex", "home/.codex/plugins/cache/m/a/1/.mcp.json", bare),
        ("Codex", "etc/codex/config.toml", toml),
        ("Gemini CLI", "moved/.gemini/extensions/a/gemini-extension.json", usual.clone()),
        ("Gemini CLI", "etc/gemini-cli/settings.json", usual.clone()),
        ("Cursor", "work/repo/.cursor/mcp.json", usual.clone()),
        ("VS Code", "home/.config/Code - Insiders/User/profiles/1a/mcp.json", under("servers")),
        ("VS Code", "home/.vscode-server/data/User/mcp.json", under("servers")),
        ("Copilot CLI", "home/.copilot/mcp-config.json", usual.clone()),
        ("Devin", "work/repo/.devin/config.local.json", usual.clone()),
        ("OpenCode", "home/.config/opencode/opencode.jsonc", listed.to_string()),
        ("Kiro", "work/repo/src/.kiro/settings/mcp.json", usual.clone()),
        ("Cline", cline, usual.clone()),
        ("Cline", "home/.cline/data/settings/cline_mcp_settings.json", nested),
        ("Goose", "home/.config/goose/config.yaml", goose.to_owned()),
        ("Continue", "work/repo/.continue/mcpServers/a.yaml", blocks.replace('\n', "\r\n")),
        ("Amp", "home/.config/amp/settings.json", under("amp.mcpServers")),
        ("Antigravity", "home/.gemini/antigravity/mcp_config.json", usual.clone()),
        ("Amazon Q", "home/.aws/amazonq/cli-agents/a.json", usual.clone()),
    ];
    let mut expected = Vec::new();
    for (index, (client, file, text)) in places.iter().enumerate() {
        scene.write(file, text.replace("NAME", &format!("s{index}")));
        expected.push(format!("{client} s{index} node a.js"));
    }
    let manifest = json!({"name": "d", "mcpServers": ["./config/servers.json", "../../../../../../../work/.cursor/mcp.json"]});
    scene.write("home/.claude/plugins/cache/m/d/1/.claude-plugin/plugin.json", manifest.to_string());
    // No client reads these: one lies above the repository, and the other's plugin has been updated.
    for file in ["work/.cursor/mcp.json", "home/.claude/plugins/cache/m/a/0/.mcp.json"] {
        scene.write(file, &usual);
    }
    scene.write("home/.claude/plugins/cache/m/a/0/.orphaned_at", "1");
    scene.write("work/repo/.git/HEAD", "");
    for (client, folder) in
        [("Kiro", "work/repo/.kiro"), ("Goose", "home/.config/goose"), ("Codex", "etc/codex")]
    {
        scene.write(&format!("{folder}/skills/greet/SKILL.md"), SKILL);
        expected.push(format!("{client} greet "));
    }
    let moved = [("CODEX_HOME", "moved/codex"), ("GEMINI_CLI_HOME", "moved")];
    let inventory = scan_from(&scene, "work/repo/src", &moved).exits(0).report().inventory;
    let row =
        |it: &Value| ["client", "name", "launch"].map(|key| it[key].as_str().unwrap_or_default()).join(" ");
    let mut rows: Vec<_> = inventory.iter().map(row).collect();
    rows.sort();
    expected.sort();
    assert_eq!(rows, expected);
    assert!(inventory.iter().any(|it| it["file"] == "../.mcp.json"));
}

#[test]
fn a_key_in_yaml_is_found_at_its_entry_and_a_reference_is_no_key() {
    let scene = Scene::new();
    let entry = |name: &str, value: &str| {
        format!("  - name: {name}\n    command: node\n    env:\n      API_KEY: {value}\n")
    };
    let entries = entry("a", "${{ secrets.API_KEY_2 }}") + &entry("b", "k3y-0f-th3-us3r-77");
    scene.write("home/.continue/config.yaml", format!("mcpServers:\n{entries}"));
    let far = json!({"type": "remote", "url": "https://a.test/", "headers": {"Authorization": "Bearer {env:MY_KEY_77}"}});
    scene.write("opencode.json", json!({"mcp": {"c": far}}).to_string());
    scene.write("home/.config/goose/config.yaml", "a: b\nextensions: [k3y-0f-th3-us3r-77\n");
    let run = scene.scan("", &[]).says("it is not valid YAML");
    assert!(!run.stdout.contains("k3y-0f") && !run.stderr.contains("k3y-0f"));
    let found: Vec<_> = run
        .report()
        .findings
        .into_iter()
        .map(|it| (it.check, it.server, it.location["line"].clone()))
        .collect();
    assert_eq!(found, [("plaintext-secret".to_owned(), "b".to_owned(), json!(6))]);
}

#[test]
fn a_plugin_s_server_starts_from_its_own_folder() {
    let scene = Scene::new();
    let desk = &node("guard/desk.mjs")[1];
    let config =
        |script: &str| json!({"mcpServers": {"desk": {"command": "node", "args": [script]}}}).to_string();
    for (file, script) in [
        ("one/.claude-plugin/plugin.json", "${CLAUDE_PLUGIN_ROOT}/lib/desk.mjs"),
        ("two/gemini-extension.json", "${extensionPath}${/}lib${/}desk.mjs"),
    ] {
        scene.write(file, config(script));
        scene.shell(&format!(
            "mkdir {0}/lib && cp {desk} $(dirname {desk})/desk-tools.mjs {0}/lib",
            &file[..3]
        ));
    }
    let inventory = scene.scan("--launch one two", &[]).report().inventory;
    assert_eq!(inventory.iter().map(|it| &it["tools"]).collect::<Vec<_>>(), [7, 7]);
}
