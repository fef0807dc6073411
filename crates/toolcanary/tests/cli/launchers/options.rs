//! The launchers' rarer options: followed, or refused with the reason.

use serde_json::json;

use super::{User, assert_warns, fixture};
use crate::support::{Run, search_path, words};

#[test]
fn what_could_run_code_outside_or_pass_secrets_is_refused() {
    let user = User::new();
    for (command, reason) in [
        ("uvx --no-binary pages", "building from source"),
        ("uv run --no-binary-package ink pages", "building from source"),
        ("uvx --keyring-provider subprocess pages", "to fetch your passwords"),
        ("uv --config-file uv.toml run pages", "UV_CONFIG_FILE"),
        ("uvx --torch-backend auto pages", "a driver's program"),
        ("npx --userconfig .npmrc notes", "npm_config_userconfig"),
        ("npx --allow-scripts notes notes", "install scripts"),
        ("npm exec --dangerously-allow-all-scripts notes", "install scripts"),
        ("bunx --trust notes", "install scripts"),
        ("bunx --cafile ca.pem notes", "pose as your registry"),
        ("npx --workspaces notes", "several packages"),
        ("npx -w a -w b notes", "takes one package"),
        ("npx -w absent notes", "no member `absent`"),
        ("bunx --minimum-release-age soon notes", "takes a number"),
    ] {
        user.run("scan", command).exits(2).complains(reason);
    }
    assert_eq!(user.registry.connections(), 0);
}

#[test]
fn uv_s_groups_sources_and_build_options_are_followed() {
    let user = User::new();
    user.publish_pages();
    let more = "dependencies = ['absent']\n[dependency-groups]\nserve = ['pages']\n\
                [tool.uv.sources]\npages = { git = 'https://git.test/pages' }";
    user.write_project("binder", more);
    let run = "uv run --project binder --only-group serve";
    user.run("scan", &format!("{run} pages")).exits(2).complains("needs a git repository");
    let others =
        "--no-build-isolation -C a=b --keyring-provider disabled --fork-strategy fewest --torch-backend cpu";
    let listed =
        user.run("scan --format json", &format!("{run} --no-sources-package pages {others} pages")).exits(0);
    assert_eq!(listed.report().target["name"], "pages");
}

#[test]
fn npx_s_workspace_and_bunx_s_runtime_are_followed() {
    let user = User::new();
    let scene = &user.scene;
    scene.write("package.json", json!({"workspaces": ["packages/*"]}).to_string());
    scene.write(
        "packages/a/package.json",
        json!({"name": "@acme/a", "bin": {"serve": "serve.mjs"}}).to_string(),
    );
    scene.write("packages/a/wire.mjs", fixture("plain/wire.mjs"));
    let server = "#!/usr/bin/env node\nimport { serve, tool } from './wire.mjs';\n\
                  serve({ tools: [tool('greet', 'Says hello.', [])], info: { name: `under_${process.env.RUNTIME ?? 'node'}` } });";
    scene.write("packages/a/serve.mjs", server);
    for workspace in ["-w @acme/a", "--workspace=packages/a"] {
        user.run("scan --format json", &format!("npx {workspace} serve")).exits(0).says("under_node");
    }
    scene.write_script("bin/bun", "RUNTIME=bun exec node \"$@\"");
    let bunx = words("bunx --bun --cwd packages/a --env-file .env --minimum-release-age 60 serve");
    let mut command = user.set_up(scene.toolcanary("scan --format json", &bunx));
    let run = Run::of(command.env("PATH", format!("{}:{}", scene.path("bin").display(), search_path())));
    assert_warns(&run.exits(0).says("under_bun").report(), "was not read");
}
