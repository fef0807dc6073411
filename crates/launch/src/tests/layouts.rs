use super::{ELF, Home};

#[test]
fn a_monorepo_brings_its_packages_and_settings() {
    let home = Home::new();
    home.files("~/m/package.json ~/m/tsconfig.base.json ~/m/.env ~/m/a/package.json ~/m/a/dist/package.json");
    home.files("~/m/a/dist/s.js ~/m/b/package.json ~/m/node_modules/.pnpm/d@1/node_modules/d/package.json");
    home.link("~/m/a/node_modules/@m/b", "../../../b");
    home.link("~/m/a/node_modules/d", "../../node_modules/.pnpm/d@1/node_modules/d");
    let launch = home.launch("~/m", "node a/dist/s.js");
    assert_eq!(
        home.mounted(&launch),
        "~/m/a* ~/m/b* ~/m/node_modules ~/m/package.json* ~/m/tsconfig.base.json*"
    );
    assert_eq!(home.short(&launch.own_code), "~/m/a ~/m/b");
}

#[test]
fn a_global_install_records_the_link_to_it() {
    let home = Home::new();
    home.files("~/.local/lib/node_modules/@s/x/package.json ~/.local/bin/other");
    home.program("~/.local/lib/node_modules/@s/x/bin/x.js", "#!/usr/bin/env node\n");
    home.link("~/.local/bin/x", "../lib/node_modules/@s/x/bin/x.js");
    let launch = home.launch("~", "x");
    assert_eq!(home.mounted(&launch), "~/.local/lib/node_modules");
    assert_eq!(launch.links, [(home.path("~/.local/bin/x"), "../lib/node_modules/@s/x/bin/x.js".into())]);
    assert_eq!(home.short(&launch.own_code), "~/.local/lib/node_modules/@s/x");
}

#[test]
fn a_console_script_owns_its_distribution() {
    let home = Home::new();
    let site = home.venv("~/my-env");
    home.files(&format!("{site}/srv/cli.py {site}/helper.py {site}/other/__init__.py"));
    home.write(&format!("{site}/srv-1.dist-info/RECORD"), "../../../bin/srv,,\nsrv/cli.py,,\nhelper.py,,\n");
    let script =
        "#!/bin/sh\n'''exec' \"~/my-env/bin/python\" \"$0\" \"$@\"\n' '''\nfrom srv.cli import main\n";
    home.program("~/my-env/bin/srv", script);
    for command in ["my-env/bin/srv", "my-env/bin/python -m srv.cli"] {
        let launch = home.launch("~", command);
        assert_eq!(home.mounted(&launch), "~/my-env");
        assert_eq!(home.short(&launch.own_code), format!("{site}/helper.py {site}/srv"));
    }
}

#[test]
fn editable_installs_of_every_style_are_followed() {
    let home = Home::new();
    let site = home.venv("~/.venv");
    home.files("~/a/pyproject.toml ~/a/src/a/__init__.py ~/b/setup.py ~/b/b/__init__.py ~/c/setup.py");
    home.write(&format!("{site}/_a.pth"), "# note\nimport os\n~/a/src\r\n");
    home.write(&format!("{site}/__editable___b_1_finder.py"), "MAPPING = {'b': '~/b/b'}\n");
    home.write(&format!("{site}/c.egg-link"), "~/c\n.");
    let launch = home.launch("~", ".venv/bin/python -m a");
    assert_eq!(home.mounted(&launch), "~/.venv ~/a* ~/b* ~/c*");
    assert_eq!(home.short(&launch.own_code), "~/a ~/b ~/c");
    assert_eq!(launch.warnings, [""; 0]);
}

#[test]
fn the_users_site_packages_are_found_without_their_home() {
    let home = Home::new();
    home.files("~/.local/lib/python3.12/site-packages/m.py ~/.local/lib/python3.9/site-packages/m.py");
    let launch = home.launch("~", "python3 -m m");
    assert_eq!(home.mounted(&launch), "~/.local/lib/python3.12/site-packages");
    assert_eq!(home.short([&launch.env["PYTHONUSERBASE"]]), "~/.local");
}

#[test]
fn shims_resolve_to_the_chosen_version() {
    let mut home = Home::new();
    home.set("PATH", "~/.asdf/shims:~/.pyenv/shims:/bin");
    home.program("~/.pyenv/shims/python3", "#!/bin/sh\nexec pyenv exec python3\n");
    home.program("~/.asdf/shims/node", "#!/bin/sh\n# asdf-plugin: nodejs 20.1.0\n");
    home.program("~/.asdf/installs/nodejs/20.1.0/bin/node", ELF);
    home.write("~/.tool-versions", "nodejs 20.1.0 # pinned\n");
    for version in ["3.11.1", "3.12.9", "3.12.10"] {
        home.python(&format!("~/.pyenv/versions/{version}"));
    }
    home.write("~/.pyenv/version", "3.11.1\n");
    home.write("~/p/.python-version", "3.12\n");
    assert_eq!(home.short(&home.launch("~", "python3").argv), "~/.pyenv/versions/3.11.1/bin/python3");
    let launch = home.launch("~/p", "python3");
    assert_eq!(
        home.short(&launch.search_path),
        "~/.asdf/installs/nodejs/20.1.0/bin ~/.pyenv/versions/3.12.10/bin /bin /usr/local/bin /usr/bin"
    );
    assert_eq!(home.mounted(&launch), "~/.asdf/installs/nodejs/20.1.0/bin/node ~/.pyenv/versions/3.12.10");
}

#[test]
fn programs_and_scripts_in_shared_folders_come_alone() {
    let home = Home::new();
    home.files("~/.cargo/credentials.toml ~/.cargo/bin/other ~/s.py ~/util.py ~/tax.pdf ~/package.json");
    home.program("~/.cargo/bin/srv", ELF);
    assert_eq!(home.mounted(&home.launch("~", ".cargo/bin/srv")), "~/.cargo/bin/srv");
    assert_eq!(home.mounted(&home.launch("~", "python3 s.py")), "~/s.py* ~/util.py*");
}

#[test]
fn nothing_in_the_workspace_is_mounted() {
    let mut home = Home::new();
    home.files("~/p/package.json ~/p/s.js ~/p/node_modules/d/package.json");
    home.workspace = Some(home.path("~/p"));
    let launch = home.launch("~/p", "node s.js .");
    assert_eq!((home.mounted(&launch).as_str(), home.short(&launch.own_code).as_str()), ("", "~/p"));
}
