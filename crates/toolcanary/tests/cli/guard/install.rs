//! Wrapping and unwrapping the servers of a client's config.

use serde_json::{Value, json};

use super::{Talker, at_home, run};
use crate::support::Scene;
use crate::support::fixtures::staged;

const JSON: &str = r#"{
  // Mine.
  "servers": {
    "files": {
      "command": "node",
      "args": ["files.js" /* pinned */, "--root", "a b"],
      "env": { "MODE": "fast" }
    },
    "line": { "command": "npx -y notes@1.0.0", "cwd": "." },
    "keyed": { "type": "http", "url": "https://a.test/mcp", "headers": { "Authorization": "Bearer ${input:key}" } },
    "login": { "type": "http", "url": "https://b.test/mcp" },
  },
}
"#;
const TOML: &str = "model = \"x\" # Mine.\n\n[mcp_servers.files]\ncommand = \"node\" # Pinned.\nargs = [\"files.js\", \"a b\"]\n\n\
                    [mcp_servers.local]\nurl = \"http://localhost:3000/mcp\" # Ours.\nstartup_timeout_sec = 5\n";

fn read(scene: &Scene, file: &str) -> Vec<u8> {
    std::fs::read(scene.path(file)).unwrap()
}

#[test]
fn installing_twice_changes_nothing_and_uninstalling_restores_each_file() {
    let scene = Scene::new();
    let wide =
        format!("\u{feff}{}", r#"{"context_servers": {"old": {"command": {"path": "node", "args": []}}}}"#);
    let files = [
        (".vscode/mcp.json", JSON.replace('\n', "\r\n").into_bytes()),
        ("home/.codex/config.toml", TOML.into()),
        (".zed/settings.json", wide.encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    files.iter().for_each(|(file, content)| drop(scene.write(file, content)));
    let contents = || files.each_ref().map(|(file, _)| read(&scene, file));
    let before = contents();
    run(&scene, "guard install --dry-run").exits(0).says("would be guarded: files, line, keyed");
    assert_eq!(contents(), before);
    run(&scene, "guard install").exits(0).complains("login is left alone, because it may need OAuth");
    let installed = contents();
    let inventory = scene.scan("", &[]).report().inventory;
    assert_eq!(
        inventory.iter().filter(|it| it["guarded"] == false).map(|it| &it["name"]).collect::<Vec<_>>(),
        ["login"]
    );
    let backups = crate::support::snapshot(&scene.path("home/.local/state/toolcanary/backups"));
    assert!(before.iter().all(|content| backups.values().any(|it| it == content)));
    run(&scene, "guard install").exits(0).says("Nothing to change");
    assert_eq!(contents(), installed);
    run(&scene, "guard uninstall").exits(0);
    assert_eq!(
        contents().map(|it| String::from_utf8_lossy(&it).into_owned()),
        before.map(|it| String::from_utf8_lossy(&it).into_owned())
    );
}

#[test]
fn later_edits_stay_and_status_names_the_gaps() {
    let scene = Scene::new();
    scene.write(".vscode/mcp.json", JSON);
    scene.write("policy.toml", "");
    run(&scene, "guard install --server files").exits(0);
    run(&scene, "guard status")
        .exits(0)
        .says("files in .vscode/mcp.json is only watched")
        .says("line in .vscode/mcp.json is not wrapped")
        .says("built-in tools of VS Code");
    run(&scene, "guard install --server files --enforce --policy policy.toml").exits(0);
    run(&scene, "guard status").exits(0).says("Protected:\n  files in").says("can write the policy");
    scene.shell(r#"sed -i 's/"a b"/"c"/; s/fast/slow/' .vscode/mcp.json"#);
    run(&scene, "guard uninstall").exits(0);
    assert_eq!(
        String::from_utf8(read(&scene, ".vscode/mcp.json")).unwrap(),
        JSON.replace("\"a b\"", "\"c\"").replace("fast", "slow")
    );
    scene.write(".mcp.json", "{\"mcpServers\": {");
    run(&scene, "guard install").exits(2).complains(".mcp.json:1").says("guarded: files");
}

#[test]
fn a_wrapped_entry_starts_its_server() {
    let scene = Scene::new();
    scene.write(
        ".mcp.json",
        json!({"mcpServers": {"desk": {"command": format!("node {}", staged("guard/desk.mjs"))}}})
            .to_string(),
    );
    run(&scene, "guard install").exits(0);
    let entry =
        serde_json::from_slice::<Value>(&read(&scene, ".mcp.json")).unwrap()["mcpServers"]["desk"].take();
    let mut command = scene.command(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    let mut guard = Talker::start(&mut at_home(&scene, command), false);
    std::io::Write::write_all(guard.child.stdin.as_mut().unwrap(), b"{\"id\":1,\"method\":\"tools/list\"}\n")
        .unwrap();
    assert!(guard.line().contains("send_mail"));
}
