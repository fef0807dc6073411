use super::{ELF, Home};

#[test]
fn only_words_meant_as_files_become_absolute() {
    let mut home = Home::new();
    home.files("~/p/package.json ~/p/s.js ~/p/serve/a ~/p/http/a ~/p/data/a ~/p/notes/a ~/p/c.json");
    home.workspace = Some(home.path("~/p/data"));
    let launch = home
        .launch("~/p", "node s serve --transport http --config=./c.json --dir notes data data/new.db a/b");
    assert_eq!(
        home.short(&launch.argv),
        "~/node/bin/node ~/p/s.js serve --transport http --config=~/p/c.json --dir ~/p/notes ~/p/data \
         ~/p/data/new.db a/b"
    );
    assert_eq!(home.mounted(&launch), "~/p*");
}

#[test]
fn a_module_beside_the_user_is_importable() {
    let mut home = Home::new();
    home.files("~/p/pkg/__init__.py ~/p/pkg/__main__.py ~/extra/m.py");
    home.given_env.insert("PYTHONPATH".into(), "../extra".into());
    let launch = home.launch("~/p", "python3 -u -X utf8 -m pkg");
    assert_eq!(home.short(&launch.argv), "~/py/bin/python3 -u -X utf8 -m pkg");
    assert_eq!(home.short([&launch.env["PYTHONPATH"]]), "~/p:~/extra");
    assert_eq!(home.mounted(&launch), "~/extra* ~/p*");
    assert_eq!(home.short(&home.launch("~/p", "python3 -c pkg").argv), "~/py/bin/python3 -c pkg");
}

#[test]
fn a_preloaded_package_is_found_from_where_the_command_was_typed() {
    let home = Home::new();
    home.files("~/p/package.json ~/p/tsconfig.json ~/p/src/x.ts ~/p/tsx/a ~/p/node_modules/tsx/loader.mjs");
    home.write("~/p/node_modules/tsx/package.json", r#"{"exports": {".": {"import": "./loader.mjs"}}}"#);
    let launch = home.launch("~/p", "node --import tsx src/x.ts");
    assert_eq!(home.short(&launch.argv[1..]), "--import ~/p/node_modules/tsx/loader.mjs ~/p/src/x.ts");
    assert_eq!(home.short([&launch.env["TSX_TSCONFIG_PATH"]]), "~/p/tsconfig.json");
    assert_eq!(home.short(&launch.own_code), "~/p");
}

#[test]
fn runners_use_what_the_project_has_installed() {
    let home = Home::new();
    home.files("~/p/package.json ~/p/x.ts ~/p/node_modules/tsx/package.json ~/q/pyproject.toml ~/q/s.py");
    home.program("~/p/node_modules/tsx/cli.mjs", "#!/usr/bin/env -S node --no-warnings\n");
    home.link("~/p/node_modules/.bin/tsx", "../tsx/cli.mjs");
    home.venv("~/q/.venv");
    let launch = home.launch("~/p", "npx -y tsx x.ts");
    assert_eq!(home.short(&launch.argv), "~/p/node_modules/.bin/tsx ~/p/x.ts");
    assert_eq!(home.short(&launch.own_code), "~/p");
    assert_eq!(
        home.short(&home.launch("~", "uv --directory q run s.py").argv),
        "~/q/.venv/bin/python ~/q/s.py"
    );
}

#[test]
fn shell_wrappers_bring_what_they_start() {
    let home = Home::new();
    home.files("~/app/package.json ~/app/s.js ~/w/a.py");
    home.program(
        "~/.local/bin/serve",
        "#!/bin/sh\ncat $HOME/diary/notes.txt\nexec node \"$(dirname \"$0\")/../../app/s.js\"\n",
    );
    assert_eq!(home.mounted(&home.launch("~", "serve")), "~/.local/bin/serve* ~/app*");
    let launch = home.resolve_words("~/w", &["sh", "-c", "A=1 python3 a.py 2>/dev/null"]).unwrap();
    assert_eq!(home.short(&launch.argv[2..]), "A=1 python3 '~/w/a.py' 2>/dev/null");
    assert_eq!(home.mounted(&launch), "~/w*");
}

#[test]
fn a_quote_inside_quotes_is_part_of_the_name() {
    let home = Home::new();
    home.files("~/w/it's.py");
    let launch = home.resolve_words("~/w", &["sh", "-c", r#"python3 "it's.py""#]).unwrap();
    assert_eq!(home.short(&launch.argv[2..]), r"python3 '~/w/it'\''s.py'");
    assert_eq!(home.mounted(&launch), "~/w*");
}

#[test]
fn env_is_looked_through() {
    let home = Home::new();
    home.files("~/w/a.py");
    home.program("~/.local/bin/env", ELF);
    assert_eq!(
        home.short(&home.launch("~/w", "env A=1 python3 a.py").argv[1..]),
        "A=1 ~/py/bin/python3 ~/w/a.py"
    );
}

#[test]
fn errors_name_their_cause() {
    let mut home = Home::new();
    home.files("~/p/s.py");
    home.program("~/p/old", "#!~/gone/python\n");
    for (command, expected) in [
        ("nothing", "was not found; searched ~/.local/bin, ~/node/bin"),
        ("s.py", "write ./s.py"),
        ("./s.py", "not an executable file"),
        ("node dist/s.js", "~/p/dist/s.js does not exist"),
        ("./old", "needs the interpreter"),
        ("docker exec -i box server", "cannot be observed"),
        ("", "no command"),
    ] {
        let error = home.error("~/p", command);
        assert!(error.contains(&home.expand(expected)), "{error}");
    }
    for (mount, expected) in [
        ("gone", "--mount"),
        ("~", "home"),
        ("~/..", "holds a home"),
        ("/", "whole"),
        ("/proc/self", "way out"),
    ] {
        home.mounts = vec![home.path(mount)];
        assert!(home.error("~/p", "python3 s.py").contains(expected), "{mount}");
    }
    home.mounts = vec!["../diary".into()];
    assert_eq!(home.mounted(&home.launch("~/p", "python3 s.py")), "~/diary* ~/p*");
}
