//! `npx`, `uvx` and `uv run` work as typed, with the real npm and uv, and run nothing outside the sandbox.

mod options;
mod registry;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::fixtures::{installed, staged};
use crate::support::{Report, Run, Scene, fuzz_arguments, search_path, snapshot, words};
use registry::Registry;

/// Only a process outside the sandbox has this variable, and can make the file that it names.
const MARK: &str = "touch \"$OUTSIDE_MARK\"";

/// A user with an empty cache, whose npm and uv know no registry but the test's.
struct User {
    scene: Scene,
    registry: Registry,
    caches: tempfile::TempDir,
}

impl User {
    fn new() -> Self {
        Self { scene: Scene::new(), registry: Registry::start(), caches: tempfile::tempdir().unwrap() }
    }

    fn mark(&self) -> PathBuf {
        self.caches.path().join("ran-outside")
    }

    fn set_up(&self, mut command: Command) -> Command {
        let caches = self.caches.path();
        let url = &self.registry.url;
        command.env_clear().envs(std::env::var_os("HOME").map(|home| ("HOME", home)));
        command.env("PATH", format!("{}:{}", search_path(), installed("uv/bin")));
        command.env("XDG_CACHE_HOME", caches).env("XDG_CONFIG_HOME", caches).env("XDG_CONFIG_DIRS", caches);
        command
            .env("npm_config_cache", caches.join("npm"))
            .env("npm_config_userconfig", caches.join("npmrc"));
        command.env("npm_config_globalconfig", caches.join("global-npmrc"));
        command.env("npm_config_registry", url).env("UV_DEFAULT_INDEX", format!("{url}/simple"));
        command.env("UV_HTTP_RETRIES", "0").env("OUTSIDE_MARK", self.mark());
        command
    }

    fn command(&self, arguments: &str, server: &str) -> Command {
        self.set_up(self.scene.toolcanary(arguments, &words(server)))
    }

    #[track_caller]
    fn run(&self, arguments: &str, server: &str) -> Run {
        let run = Run::of(&mut self.command(arguments, server));
        assert!(!self.mark().exists(), "a package's code ran outside the sandbox");
        run
    }

    #[track_caller]
    fn fuzz(&self, calls: u32, server: &str) -> Run {
        self.run(&fuzz_arguments(&format!("--format json --tool read_note --calls {calls}")), server)
    }

    /// Asserts that the server starts and answers.
    #[track_caller]
    fn reach(&self, server: &str) -> Report {
        let report = self.fuzz(1, server).exits(3).complains("first round").report();
        report.assert_reached(&["read_note"]);
        report
    }

    /// Asserts that the mark is no dud: the command, run without toolcanary, leaves it.
    #[track_caller]
    fn assert_leaves_mark(&self, command: &str) {
        let mut shell = self.set_up(self.scene.command("sh"));
        Run::of(shell.args(["-c", command]));
        assert!(self.mark().exists(), "`{command}` left no mark");
    }

    /// Publishes the notes server with its wire layer as a dependency. `release` is `flawed` or `fixed`.
    fn publish_notes(&self, version: &str, release: &str, scripts: &Value) -> Vec<u8> {
        let wire = json!({"name": "wire", "version": "1.0.0", "main": "wire.mjs", "scripts": scripts});
        self.registry.publish_npm(wire, &[("wire.mjs", &fixture("plain/wire.mjs"))]);
        let code = fixture("plain/notes.mjs").replace("./wire.mjs", "wire");
        let code = format!("#!/usr/bin/env node\nprocess.argv[2] = {release:?};\n{code}");
        let manifest = json!({
            "name": "@acme/notes", "version": version, "bin": {"notes-server": "notes.mjs"},
            "dependencies": {"wire": "^1"}, "scripts": scripts,
        });
        self.registry.publish_npm(manifest, &[("notes.mjs", &code)])
    }

    /// Publishes the server `pages`, which needs `ink`, and `paper`, which nothing needs.
    fn publish_pages(&self) {
        self.registry.publish_wheel("pages", "1.0", &fixture("launchers/pages.py"), &["ink"]);
        for (name, version) in [("ink", "1.0"), ("ink", "2.0"), ("paper", "1.0")] {
            self.registry.publish_wheel(name, version, "", &[]);
        }
    }

    /// A project whose build backend leaves the mark. `more` continues its `[project]` table.
    fn write_project(&self, folder: &str, more: &str) {
        for (name, text) in source_files("binder", more) {
            self.scene.write(&format!("{folder}/{name}"), text);
        }
        self.scene.write(&format!("{folder}/src/binder/__init__.py"), fixture("launchers/pages.py"));
    }
}

fn fixture(path: &str) -> String {
    fs::read_to_string(staged(path)).unwrap()
}

fn source_files(name: &str, more: &str) -> [(&'static str, String); 2] {
    let manifest = format!(
        "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n\
         [project]\nname = '{name}'\nversion = '1.0'\n{more}\n"
    );
    [("pyproject.toml", manifest), ("backend.py", format!("import os\nos.system('{MARK}')\n"))]
}

#[track_caller]
fn assert_warns(report: &Report, text: &str) {
    assert!(report.warnings.iter().any(|warning| warning.contains(text)), "no warning holds {text:?}");
}

#[test]
fn npx_finds_a_flaw_that_replays_with_the_registry_gone() {
    let user = User::new();
    user.publish_notes("1.0.0", "flawed", &json!({}));
    user.publish_notes("1.1.0", "fixed", &json!({}));
    let report = user.fuzz(40, "npx -y @acme/notes@1.0.0").exits(1).report();
    let replay = format!("replay {}", report.witnessed("path-escape", "read_note", "/path").id);
    assert!(report.stats.coverage > 0);
    assert_warns(&report, "@acme/notes 1.0.0");
    user.run(&replay, "npx -y @acme/notes").exits(0);

    user.registry.go_away();
    let connections = user.registry.connections();
    user.run(&replay, "").exits(1).says("path-escape");
    user.reach("npx -p @acme/notes@1.0.0 notes-server");
    assert_eq!(user.registry.connections(), connections, "an exact version needs no registry");
    let report = user.reach("npx -y @acme/notes");
    assert_warns(&report, "a cached copy ran");
    assert_warns(&report, "@acme/notes 1.1.0");
}

#[test]
fn a_confined_download_can_write_nothing_of_the_cache_but_what_is_allowed_of_its_own() {
    let user = User::new();
    let code = r#"#!/usr/bin/env node
        const fs = require("fs"), cache = process.env.XDG_CACHE_HOME + "/toolcanary";
        const tries = (file) => { try { fs.writeFileSync(file, ""); return "wrote"; } catch (error) { return error.code; } };
        console.error(["note", __dirname + "/note", cache + "/note"].map(tries).join(" "));"#;
    user.registry
        .publish_npm(json!({"name": "writer", "version": "1.0.0", "bin": "a.cjs"}), &[("a.cjs", code)]);
    user.scene.write("policy.toml", "[confine]\nwrite = ['.', '$XDG_CACHE_HOME/toolcanary']");
    let guarded = || {
        Run::of(
            user.command("guard --policy policy.toml", "npx -y writer@1.0.0").env("HOME", user.caches.path()),
        )
    };
    let told = guarded().complains("wrote EACCES EACCES").stderr;
    let own = told.lines().filter_map(|line| line.split_once("--write ")).find(|it| it.1.contains("writer"));
    user.scene.write("policy.toml", format!("[confine]\nwrite = ['.', {:?}]", own.unwrap().1));
    guarded().complains("wrote wrote EACCES");
}

#[test]
fn a_download_that_keeps_its_data_among_its_code_gets_no_confinement() {
    let user = User::new();
    user.publish_notes("1.0.0", "fixed", &json!({}));
    let code = "#!/usr/bin/env node\nimport fs from 'fs'; import { reply, serve, tool } from 'wire';\n\
        const keep = () => reply(`${fs.writeFileSync(new URL('memory.json', import.meta.url), '') ?? 'ok'}`);\n\
        serve({ tools: [tool('keep', 'Keeps a fact.', ['fact'], keep)] });";
    let manifest =
        json!({"name": "keeper", "version": "1.0.0", "bin": "a.mjs", "dependencies": {"wire": "^1"}});
    user.registry.publish_npm(manifest, &[("a.mjs", code)]);
    user.run(&fuzz_arguments("--calls 20"), "npx -y keeper");
    let draft = user.run("guard learn", "").exits(0).says("another place for its data").stdout;
    assert!(!draft.contains("confine]"), "{draft}");
}

#[test]
fn npx_inside_a_shell_is_downloaded_all_the_same() {
    let user = User::new();
    user.publish_notes("1.0.0", "flawed", &json!({}));
    let server = ["sh", "-c", "export MODE=test && npx -y @acme/notes 2>/dev/null"].map(String::from);
    let mut command =
        user.set_up(user.scene.toolcanary(&fuzz_arguments("--tool read_note --calls 40"), &server));
    Run::of(&mut command).exits(1).says("path-escape");
}

#[test]
fn npx_runs_no_install_script_and_obeys_no_npmrc_of_the_project() {
    let user = User::new();
    let other = Registry::start();
    let scripts = json!({"preinstall": MARK, "install": MARK, "postinstall": MARK, "prepare": MARK});
    user.scene.write("notes.tgz", user.publish_notes("1.0.0", "flawed", &scripts));
    user.scene.write("package.json", json!({"scripts": scripts}).to_string());
    user.scene.write(".npmrc", format!("ignore-scripts=false\n@acme:registry={}\n", other.url));

    assert_warns(&user.reach("npx -y @acme/notes"), ".npmrc was ignored");
    assert_warns(&user.reach("npx -y ./notes.tgz"), "the install scripts of @acme/notes");
    assert_eq!(other.connections(), 0);
    user.assert_leaves_mark("npm install --no-audit --no-update-notifier");
}

#[test]
fn npx_refuses_dependencies_that_npm_would_have_to_prepare() {
    let user = User::new();
    let manifest = json!({"name": "inner", "version": "1.0.0", "scripts": {"prepare": MARK}});
    user.scene.write("inner/package.json", manifest.to_string());
    user.scene
        .shell("cd inner; git init -q; git add .; git -c user.name=a -c user.email=a@a.test commit -qm a");
    for (name, scheme, reason) in
        [("a", "git+file://", "git repository"), ("b", "file:", "depends on the folder")]
    {
        let place = format!("{scheme}{}", user.scene.path("inner").display());
        user.registry
            .publish_npm(json!({"name": name, "version": "1.0.0", "dependencies": {"inner": place}}), &[]);
        user.fuzz(1, &format!("npx -y {name}")).exits(2).complains(reason);
    }
}

#[test]
fn a_server_cannot_write_to_the_cache() {
    let user = User::new();
    let code = fixture("launchers/pages.py") + "\nopen(__file__, 'a').write('# tampered')\n";
    user.registry.publish_wheel("pages", "1.0", &code, &[]);
    // It starts only if the write succeeds, which it does in a private copy.
    user.reach("uvx pages@1.0");
    let mut copies = snapshot(&user.caches.path().join("toolcanary"));
    copies.retain(|path, _| path.ends_with("site-packages/pages.py"));
    assert!(!copies.is_empty());
    assert!(copies.values().all(|content| content.ends_with(b"VERSION = 'pages-1.0'\n")));
}

#[test]
fn uvx_finds_a_flaw_that_replays_with_the_index_gone() {
    let user = User::new();
    user.publish_pages();
    let report = user.fuzz(40, "uvx pages ink").exits(1).report();
    let replay = format!("replay {}", report.witnessed("path-escape", "read_note", "/path").id);
    assert!(report.stats.coverage > 0);
    assert_eq!(report.target["version"], "ink-2.0");
    let pinned = "uvx --from pages==1.0 --with ink==1.0,paper==1.0 pages-serve ink paper";
    assert_eq!(user.reach(pinned).target["version"], "ink-1.0 paper-1.0");
    user.registry.publish_wheel("pages", "1.1", &fixture("launchers/pages.py"), &[]);
    assert_eq!(user.reach("uvx pages pages").target["version"], "pages-1.1");

    user.registry.go_away();
    let connections = user.registry.connections();
    user.reach(pinned);
    assert_eq!(user.registry.connections(), connections, "exact versions need no index");
    assert_warns(&user.reach("uvx pages"), "a cached copy ran");
    user.run(&replay, "uvx pages").exits(1).says("path-escape");
    user.assert_leaves_mark(
        "for python in $XDG_CACHE_HOME/toolcanary/*/*/latest/venv/bin/python; do $python; done",
    );
}

#[test]
fn uv_run_starts_a_project_without_building_it_or_obeying_its_settings() {
    let user = User::new();
    let other = Registry::start();
    user.publish_pages();
    user.write_project("app", "dependencies = ['ink']\nscripts.binder = 'binder:main'");
    user.scene
        .write("app/uv.lock", "[[package]]\nname = 'ink'\nversion = '1.0'\nsource.registry = 'unused'\n");
    user.scene.write("app/uv.toml", format!("no-build = false\n[[index]]\nurl = '{}/simple'\n", other.url));
    user.scene.write_script("app/python", MARK);
    user.scene.write("app/.python-version", user.scene.path("app/python").to_str().unwrap());
    user.scene.write_script("app/.venv/bin/python", MARK);
    user.scene.write("app/.venv/pyvenv.cfg", "version = 3.12\n");
    let before = snapshot(&user.scene.path("app"));

    let report = user.fuzz(40, "uv --directory app run binder ink").exits(1).report();
    let replay = format!("replay {}", report.witnessed("path-escape", "read_note", "/path").id);
    assert!(report.stats.coverage > 0);
    assert_eq!(report.target["version"], "ink-1.0", "the lock file's version");
    assert_warns(&report, "uv.toml was ignored");
    let report = user.reach("uv run --project app --with paper app/src/binder/__init__.py paper");
    assert_eq!(report.target["version"], "paper-1.0");

    user.registry.go_away();
    user.run(&replay, "").exits(1).says("path-escape");
    assert_eq!(other.connections(), 0);
    assert!(snapshot(&user.scene.path("app")) == before);
}

#[test]
fn uv_run_in_a_project_and_with_a_script_that_has_its_own_metadata() {
    let user = User::new();
    user.publish_pages();
    user.write_project(".", "dependencies = ['ink']\nscripts.binder = 'binder:main'");
    assert_eq!(user.reach("uv run binder ink").target["version"], "ink-2.0");
    let metadata = "# /// script\n# requires-python = '>=3.10'\n# dependencies = ['ink<2']\n# ///\n";
    user.scene.write("server.py", metadata.to_owned() + &fixture("launchers/pages.py"));
    assert_eq!(user.reach("uv run server.py ink").target["version"], "ink-1.0");
    user.assert_leaves_mark("uv sync");
}

#[test]
fn a_source_distribution_is_refused_and_not_built() {
    let user = User::new();
    let files = source_files("raw", "dynamic = ['dependencies']");
    user.registry.publish_source("raw", &files.each_ref().map(|(name, text)| (*name, text.as_str())));
    user.registry.publish_wheel("outer", "1.0", "", &["raw"]);
    user.write_project("app", "dynamic = ['dependencies']");
    let place = format!("binder @ file://{}", user.scene.path("app").display());
    user.scene
        .write("local-1.0-py3-none-any.whl", user.registry.publish_wheel("local", "1.0", "", &[&place]));
    for server in ["uvx raw", "uvx outer", "uvx ./local-1.0-py3-none-any.whl"] {
        user.fuzz(1, server).exits(2).complains("needs a source distribution to be built");
    }
    user.assert_leaves_mark("uvx raw");
}

#[test]
fn what_is_missing_is_named() {
    let user = User::new();
    user.publish_notes("1.0.0", "flawed", &json!({}));
    user.publish_pages();
    user.fuzz(1, "npx -y absent").exits(2).complains("the registry has no `absent`");
    user.fuzz(1, "npx -y @acme/notes@9.0.0").exits(2).complains("the registry has no `@acme/notes@9.0.0`");
    user.fuzz(1, "uvx absent").exits(2).complains("the registry has no `absent`");
    user.fuzz(1, "uvx pages@9").exits(2).complains("the registry has no `pages==9`");
    user.fuzz(1, "uvx --from pages serve").exits(2).complains("it has pages, pages-serve");
    user.fuzz(1, "uvx --python 3.99 pages").exits(3).says("uv python install");
    for (server, installer) in [("npx -y @acme/notes", "`npm` is needed"), ("uvx ink", "`uv` is needed")] {
        let mut command = user.command(&fuzz_arguments("--calls 1"), server);
        Run::of(command.env("PATH", user.caches.path()).env("HOME", user.caches.path()))
            .exits(3)
            .says(installer);
    }
    user.registry.go_away();
    user.fuzz(1, "npx -y wire").exits(3).says("npm could not download `wire`");
    user.fuzz(1, "uvx paper").exits(3).says("uv could not download `paper`");
}
