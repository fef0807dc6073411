//! How the words of `npx`, `uvx` and `uv run` are read. Real installers are tested through the binary.

use std::fs;

use super::Home;

/// Stands in for npm and uv: notes its words and uv's requirements, and fails once it is asked to resolve.
const RECORDER: &str = r#"#!/bin/sh
if [ "$1" = python ]; then echo "$*" > ~/asked-for-python; echo ~/py/bin/python3; exit; fi
echo "$*" > ~/asked
for last; do :; done
[ "$1" = pip ] && cat "$last" > ~/requirements
exit 1
"#;

/// `~/p` has the npm package `server` installed, and `~/q` is a Python project with its environment.
fn home() -> Home {
    let home = Home::new();
    home.write("~/p/package.json", "{}");
    let manifest = r#"{"name": "server", "version": "1.2.3", "bin": {"server": "a.js", "other": "b.js"}}"#;
    home.write("~/p/node_modules/server/package.json", manifest);
    for (program, file) in [("server", "a.js"), ("other", "b.js")] {
        home.program(&format!("~/p/node_modules/server/{file}"), "#!/usr/bin/env node\n");
        home.link(&format!("~/p/node_modules/.bin/{program}"), &format!("../server/{file}"));
    }
    home.write("~/q/pyproject.toml", "[project]\nname = 'q'\n");
    home.files("~/q/s.py ~/empty/readme");
    home.venv("~/q/.venv");
    home
}

impl Home {
    fn started(&self, typed_in: &str, command: &str) -> String {
        self.short(&self.launch(typed_in, command).argv)
    }

    /// What the command leaves in one of the recorder's files.
    fn recorded(&self, file: &str, typed_in: &str, command: &str) -> String {
        for name in ["npm", "uv"] {
            // Written by a child, since a file that any thread here holds open for writing cannot be run.
            self.write("~/.local/bin/recorder", RECORDER);
            let mut install = std::process::Command::new("install");
            install.current_dir(self.path("~/.local/bin")).args(["recorder", name]);
            assert!(install.status().unwrap().success());
        }
        let error = self.error(typed_in, command);
        assert!(error.contains("could not download"), "{command}: {error}");
        self.short([fs::read_to_string(self.path(file)).unwrap().trim().replace('\n', " | ")])
    }

    #[track_caller]
    fn assert_refused(&self, typed_in: &str, cases: &[(&str, &str)]) {
        for (command, reason) in cases {
            let error = self.error(typed_in, command);
            assert!(error.contains(reason), "{command}: {error}");
        }
    }
}

#[test]
fn every_spelling_of_npx_starts_the_same_program() {
    let home = home();
    for runner in [
        "npx server",
        "npx -y server@1.2.3",
        "npx --yes --quiet -- server",
        "npx --loglevel error server",
        "npx -p server@1.2.3 server",
        "npx --package=server server",
        "npx -qyp server server",
        "/usr/local/bin/npx -y server",
        "npm exec server --",
        "npm --silent x -y -- server",
        "pnpm dlx server",
        "bunx server",
    ] {
        let started = home.started("~/p", &format!("{runner} -p 80 --yes"));
        assert_eq!(started, "~/p/node_modules/.bin/server -p 80 --yes", "{runner}");
    }
    assert_eq!(home.started("~/p", "npx -p server other"), "~/p/node_modules/.bin/other");
    assert_eq!(home.started("~/empty", "npx --prefix ../p server"), "~/p/node_modules/.bin/server");
}

#[test]
fn npm_is_asked_for_what_the_project_lacks() {
    let home = home();
    for (command, specs) in [
        ("npx -y server@2.0.0 --flag", "server@2.0.0"),
        ("npx server@latest", "server@latest"),
        ("npx @scope/server@^1", "@scope/server@^1"),
        ("npx -p one -p server --package two@3 one", "one two@3"),
    ] {
        let asked = home.recorded("~/asked", "~/p", command);
        assert!(asked.ends_with(&format!(" -- {specs}")), "{command}: {asked}");
        assert!(asked.contains("--ignore-scripts=true"), "{asked}");
    }
    let asked = home.recorded("~/asked", "~/p", "npx --ignore-scripts=false --before 2025-01-01 new");
    assert!(asked.contains("--before=2025-01-01") && !asked.contains("scripts=false"), "{asked}");
}

#[test]
fn npx_commands_that_cannot_be_served_say_why() {
    home().assert_refused(
        "~/p",
        &[
            ("npx -y", "names no package"),
            ("npx -p", "`-p` needs a value"),
            ("npx --script-shell=./evil server", "npx option `--script-shell`"),
            ("npx -yz server", "npx option `-z`"),
            ("npx -p server third", "`server` has no program `third`"),
            ("npx --no-install new", "--no-install forbids"),
            ("npx --yes=false new", "--no-install forbids"),
            ("npx --offline new", "--offline forbids"),
            ("npx -p --global new", "`--global` is not a package"),
            ("npx ./missing.tgz", "is not a package"),
            ("npx github:owner/repository", "git repository"),
            ("npx owner/repository", "git repository"),
            ("npx new@git+https://code.test/new.git", "git repository"),
        ],
    );
}

#[test]
fn a_command_that_was_only_found_names_no_host() {
    let commands = [
        "npx --registry https://registry.test new",
        "npx --@scope:registry=https://registry.test @scope/new",
        "npx https://files.test/new.tgz",
        "uvx --index https://index.test new",
        "uvx -f https://files.test new",
        "uvx --from https://files.test/new-1-py3-none-any.whl new",
    ];
    home().assert_refused("~/p", &commands.map(|command| (command, "names a host")));
}

#[test]
fn uvx_words_become_requirements() {
    let home = home();
    home.files("~/empty/My_Tool-1.0-py3-none-any.whl");
    home.write("~/empty/more.txt", "# pinned\nfive==5 \\\n  --hash=sha256:00\n--no-binary :all:\n");
    for (command, requirements) in [
        ("uvx Some_Server --with flag", "some-server"),
        ("uvx server@1.2", "server==1.2"),
        ("uvx -q server@latest", "server"),
        ("uvx --from server[cli]>=1,<2 serve", "server[cli]>=1,<2"),
        ("uvx --with one,two[a,b]>1,<3 -w four server", "server | one | two[a,b]>1,<3 | four"),
        ("uvx --with-requirements more.txt server", "server | five==5"),
        (
            "uvx --from My_Tool-1.0-py3-none-any.whl t",
            "my-tool @ file://~/empty/My_Tool-1.0-py3-none-any.whl",
        ),
        ("uv tool run --from=server==1 serve", "server==1"),
        ("pipx run --spec server serve", "server"),
        ("uv run --with mcp[cli] mcp run", "mcp[cli]"),
    ] {
        assert_eq!(home.recorded("~/requirements", "~/empty", command), requirements, "{command}");
    }
    assert!(home.recorded("~/asked", "~/empty", "uvx server").contains("--no-build"));
    assert!(home.recorded("~/asked-for-python", "~/empty", "uvx -p3.12 server").ends_with(" 3.12"));
}

#[test]
fn uv_run_uses_an_environment_that_is_ready() {
    let home = home();
    for (typed_in, command, rest) in [
        ("~/q", "uv run s.py --with x", "~/q/s.py --with x"),
        ("~/q", "uv run --frozen -qq python s.py", "~/q/s.py"),
        ("~/q", "uv run -m s", "-m s"),
        ("~/empty", "uv run --directory ../q s.py", "~/q/s.py"),
        ("~/empty", "uv --directory=~/q run -- s.py", "~/q/s.py"),
        ("~/empty", "uv run --project ~/q ../q/s.py", "~/q/s.py"),
    ] {
        assert_eq!(home.started(typed_in, command), format!("~/q/.venv/bin/python {rest}"), "{command}");
    }
    assert_eq!(home.launch("~/empty", "uv run --directory ../q s.py").folder, home.path("~/q"));
}

#[test]
fn a_project_or_a_script_gives_its_dependencies() {
    let home = home();
    home.write(
        "~/q/pyproject.toml",
        "[project]\nname = 'q'\ndependencies = ['one>=1', 'member']\noptional-dependencies.fast = ['two']\n\
         [dependency-groups]\ndev = ['three']\ndocs = ['four', {include-group = 'dev'}]\n\
         [tool.uv]\nworkspace.members = ['parts/*']\nsources.member.workspace = true\n",
    );
    home.write("~/q/parts/m/pyproject.toml", "[project]\nname = 'member'\ndependencies = ['five']\n");
    home.write(
        "~/q/inline.py",
        "# /// script\n# dependencies = [\n#   \"six; os_name == 'posix'\",\n# ]\n# ///\n",
    );
    for (command, requirements) in [
        ("uv run s.py", "one>=1 | five | three"),
        ("uv run --no-dev --extra fast s.py", "one>=1 | five | two"),
        ("uv run --no-default-groups --group docs s.py", "one>=1 | five | four | three"),
        ("uv run --package member python", "five"),
        ("uv run inline.py", "six ; os_name == 'posix'"),
    ] {
        assert_eq!(home.recorded("~/requirements", "~/q", command), requirements, "{command}");
    }
}

#[test]
fn uv_commands_that_cannot_be_served_say_why() {
    let home = home();
    home.files("~/empty/new-1.tar.gz ~/empty/old/setup.py");
    home.program("~/empty/python3", "#!/bin/sh\n");
    home.write("~/empty/broken/pyproject.toml", "[project]\nname = \n");
    home.write("~/empty/dynamic/pyproject.toml", "[project]\nname = 'd'\ndynamic = ['dependencies']\n");
    home.write(
        "~/empty/far/pyproject.toml",
        "[project]\nname = 'f'\ndependencies = ['a @ https://a.test/a.whl']",
    );
    home.assert_refused(
        "~/empty",
        &[
            ("uvx", "names no package"),
            ("uv run", "names no package"),
            ("uvx --from", "`--from` needs a value"),
            ("uvx --config-file uv.toml new", "`--config-file` is refused"),
            ("uvx --offline new", "--offline forbids"),
            ("uvx --from git+https://code.test/new new", "git repository"),
            ("uvx --from new-1.tar.gz new", "source distribution"),
            ("uvx --from ./old old", "source distribution"),
            ("uvx --python ~/empty/python3 new", "does not name a Python version"),
            ("uv run missing.py", "no such script"),
            ("uv run --directory missing python", "missing: No such file"),
            ("uv run --directory broken python", "line 2 of its TOML"),
            ("uv run --directory dynamic python", "its dependencies are dynamic"),
            ("uv run --directory far python", "names a host"),
        ],
    );
}

#[test]
fn an_installer_that_came_with_the_project_is_not_run() {
    let mut home = home();
    home.program("~/q/.venv/bin/uv", RECORDER);
    home.program("~/p/node_modules/.bin/npm", RECORDER);
    home.program("~/p/tools/npm", RECORDER);
    home.set("PATH", "~/q/.venv/bin:~/p/node_modules/.bin:~/p/tools:tools:");
    home.assert_refused("~/q", &[("uvx new", "`uv` is needed")]);
    home.assert_refused("~/p", &[("npx new", "`npm` is needed")]);
}
