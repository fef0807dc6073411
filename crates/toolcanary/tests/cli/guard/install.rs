//! Wrapping and unwrapping the servers of a client's config.

use std::time::Instant;

use serde_json::{Value, json};

use super::{at_home, run};
use crate::support::{Running, Scene, TIMEOUT};

const JSON: &str = r#"{
  // Mine.
  "servers": {
    "files": {
      "command": "node",
      "args": ["files.js" /* pinned */, "--root", "a b"],
      "env": { "MODE": "fast" }
    },
    "line": { "command": "npx -y notes@1.0.0", "cwd": "." },
    "keyed": { "type": "http", "url": "https://a.test/mcp",
      "headers": { "Authorization": "Bearer ${input:key}" } },
    "login": { "type": "http", "url": "https://b.test/mcp" },
  },
}
"#;
const TOML: &str = "model = \"x\" # Mine.\n\n[mcp_servers.files]\ncommand = \"node\" # Pinned.\n\
                    args = [\"files.js\", \"a b\"]\n\n[mcp_servers.local]\n\
                    url = \"http://localhost:3000/mcp\" # Ours.\nstartup_timeout_sec = 5\n";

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
    for (file, content) in &files {
        scene.write(file, content);
    }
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

const LAYOUTS: &[(&str, &[u8])] = &[
    (
        "no-last-line-end.toml",
        b"[mcp_servers.a]\r\ncommand = 'node'\n[mcp_servers.b]\n\turl='http://localhost:1/'",
    ),
    ("old-mac.toml", b"[mcp_servers.a]\rcommand = \"node\" # Mine.\r"),
    (
        "first-line.toml",
        b"mcp_servers.a.command = \"\"\"node\"\"\"\nmcp_servers . 'b c'.command = \"n\\u006fde\"\n",
    ),
    (
        "inline.toml",
        b"mcp_servers = { a = {command='node'}, b.command = \"node\", \
          c = { url = 'http://localhost:1/' } }",
    ),
    (
        "lists.toml",
        b"[mcp_servers.a]\nargs = [ # First.\n  'a',\n]\ncommand = 'node'\n[mcp_servers.b]\n\
          command = 'node'\nargs = [ ]\n",
    ),
    (
        "dotted-headers.toml",
        b"[mcp_servers.a]\nhttp_headers.A = 'b'\n\"url\" = 'http://localhost:1/'\nhttp_headers.B = 'c'\n",
    ),
    (
        "table-of-headers.toml",
        b"[mcp_servers.a]\nurl = 'http://localhost:1/'\n[other]\n[mcp_servers.a.http_headers]\nA = 'b'\n",
    ),
    ("stray-bytes.toml", b"\xEF\xBB\xBF# Caf\xE9\n[mcp_servers.\"caf\xE9\"]\ncommand = 'n\xF6de'\n"),
    (
        "escapes.json",
        b"{\"mcpServers\":{\"a\":{\"command\":\"\\/usr\\/bin\\/n\\u00f6de\"},\"b\":{\"type\":\"http\",\
          \"url\":\"http:\\/\\/localhost:1\\/\"}}}",
    ),
    (
        "empty-args.json",
        b"{\"mcpServers\": {\"a\": {\"args\": [\n], \"command\": \"node\"}, \"b\": {\"command\": \"node\", \
          \"args\": null}}}",
    ),
    (
        "comments.json",
        b"{\"mcpServers\": {\"a\": {\"command\": \"node\" /* a, */, \"args\": [ /* b, */ ],}, \
          \"b\": {\"command\": \"node\" // c,\n}}}",
    ),
    (
        "twice.json",
        br#"{"mcpServers": {"a": {"command": "old"}, "a": {"command": "old", "command": "node"}}}"#,
    ),
    ("names.json", br#"{"projects": {"/a/~b": {"mcpServers": {"\"\n\udbff\udf22/": {"command": "node"}}}}}"#),
];

#[test]
fn any_layout_is_wrapped_and_comes_back_byte_for_byte() {
    let scene = Scene::new();
    for (file, content) in LAYOUTS {
        scene.write(file, content);
        run(&scene, &format!("guard install {file}")).exits(0);
        run(&scene, &format!("guard install --enforce {file}")).exits(0);
        let inventory = scene.scan(file, &[]).report().inventory;
        assert!(!inventory.is_empty() && inventory.iter().all(|it| it["guarded"] == true), "{file}");
        run(&scene, &format!("guard uninstall {file}")).exits(0);
        assert_eq!(read(&scene, file).escape_ascii().to_string(), content.escape_ascii().to_string());
    }
}

fn config_of(count: usize) -> Value {
    let servers: serde_json::Map<_, _> = (0..count)
        .map(|number| (format!("s{number}"), json!({"command": "node", "args": ["a.js"]})))
        .collect();
    json!({"mcpServers": servers})
}

fn guarded_in(scene: &Scene, file: &str) -> usize {
    String::from_utf8(read(scene, file)).unwrap().matches("\"guard\"").count()
}

/// With a parse of the file for each server, this would take hours.
#[test]
fn thousands_of_servers_are_wrapped() {
    let scene = Scene::new();
    let before = config_of(5000).to_string();
    scene.write(".mcp.json", &before);
    run(&scene, "guard install").exits(0);
    assert_eq!(guarded_in(&scene, ".mcp.json"), 5000);
    run(&scene, "guard uninstall").exits(0);
    assert_eq!(read(&scene, ".mcp.json"), before.as_bytes());
}

#[test]
fn installs_in_parallel_all_take_effect() {
    let scene = Scene::new();
    scene.write(".mcp.json", config_of(6).to_string());
    let start = |number| {
        Running::start(&mut at_home(
            &scene,
            scene.toolcanary(&format!("guard install --server s{number}"), &[]),
        ))
    };
    for running in (0..6).map(start).collect::<Vec<_>>() {
        running.finish().exits(0);
    }
    assert_eq!(guarded_in(&scene, ".mcp.json"), 6);
}

#[test]
fn what_the_client_writes_meanwhile_is_kept() {
    let scene = Scene::new();
    let mut config = config_of(2000);
    let file = scene.write(".mcp.json", config.to_string());
    config["theme"] = "dark".into();
    let next = scene.write("next.json", config.to_string());
    let running = Running::start(&mut at_home(&scene, scene.toolcanary("guard install", &[])));
    // The backup is made between reading the file and replacing it.
    let (backups, started) = (scene.path("home/.local/state/toolcanary/backups"), Instant::now());
    while !backups.exists() && started.elapsed() < TIMEOUT {
        std::thread::yield_now();
    }
    std::fs::rename(next, file).unwrap();
    running.finish().exits(0);
    assert!(String::from_utf8(read(&scene, ".mcp.json")).unwrap().contains("dark"));
}

#[test]
fn names_and_paths_from_a_config_stay_on_their_lines() {
    let scene = Scene::new();
    let name = "a\u{1b}[2J\u{202e}\nforged";
    let servers = json!({
        name: {"command": "node"}, format!("{name}2"): {"url": "https://a.test/"}, format!("{name}3"): 7,
    });
    scene.write(&format!("configs/{name}.json"), json!({"mcpServers": servers}).to_string());
    for verb in ["install", "status", "uninstall"] {
        let run = run(&scene, &format!("guard {verb} configs")).says(r"a\u{1b}[2J\u{202e}\nforged");
        let output = run.stdout + &run.stderr;
        assert!(!output.contains(['\u{1b}', '\u{202e}']), "{output}");
        assert!(output.lines().all(|line| !line.trim_start().starts_with("forged")), "{output}");
    }
}

#[test]
fn an_address_with_a_secret_in_it_is_not_moved_to_a_command_line() {
    let scene = Scene::new();
    let servers =
        json!({"a": {"url": "http://ann:made-up@localhost:1/"}, "b": {"url": "http://localhost:1/?key=a"}});
    scene.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    run(&scene, "guard install").exits(0).complains("a is left alone").complains("b is left alone");
    assert_eq!(guarded_in(&scene, ".mcp.json"), 0);
}

#[test]
fn watch_goes_back_from_enforcing_and_a_plain_install_does_not() {
    let scene = Scene::new();
    scene.write(".vscode/mcp.json", JSON);
    run(&scene, "guard install").exits(0);
    let watching = read(&scene, ".vscode/mcp.json");
    run(&scene, "guard install --enforce").exits(0);
    run(&scene, "guard install").exits(0).says("Nothing to change");
    assert_ne!(read(&scene, ".vscode/mcp.json"), watching);
    run(&scene, "guard install --watch").exits(0);
    assert_eq!(read(&scene, ".vscode/mcp.json"), watching);
    run(&scene, "guard install --watch --enforce").exits(2);
}
