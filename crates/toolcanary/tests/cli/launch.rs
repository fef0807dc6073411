//! Servers work unchanged however they are built, installed and started.

use crate::support::fixtures::{installed, staged};
use crate::support::{Scene, snapshot, words};

#[test]
fn a_minified_bundle() {
    let server = ["node".to_owned(), installed("bundle/dist/server.cjs")];
    let report = Scene::new().fuzz("--calls 40", &server).exits(1).report();
    report.witnessed("shell-injection", "make_banner", "/title");
    assert!(report.stats.coverage > 0);
}

#[test]
fn typescript_under_tsx_in_a_monorepo() {
    let server = [
        staged("launch/monorepo/node_modules/.bin/tsx"),
        staged("launch/monorepo/packages/server/src/index.ts"),
    ];
    let report = Scene::new().fuzz("--calls 40", &server).exits(1).report();
    report.witnessed("path-escape", "get_page", "/slug");
    assert!(report.stats.coverage > 0);
}

#[test]
fn npx_with_a_package_that_the_project_has_installed() {
    let scene = Scene::new();
    scene.copy_fixture("launch/monorepo", ".");
    let run =
        scene.fuzz("--calls 2 --tool get_page", &words("npx --no-install tsx packages/server/src/index.ts"));
    run.exits_with_one_of(&[1, 3]).report().assert_reached(&["get_page"]);
}

#[test]
fn an_npm_script_with_the_one_before_it() {
    let scene = Scene::new();
    scene.copy_fixture("plain", "project");
    let scripts =
        r#"{"prestart": "echo building; touch /tmp/built", "start": "cat /tmp/built && node notes.mjs"}"#;
    scene.write("project/package.json", format!(r#"{{"type": "module", "scripts": {scripts}}}"#));
    let run = scene.fuzz("--calls 60 --tool read_note", &words("npm --prefix project run start -- flawed"));
    let report = run.exits(1).report();
    report.witnessed_in("path-escape", "read_note");
    assert!(report.findings.iter().all(|it| it.check != "protocol-violation"));
    scene
        .fuzz("", &words("npm run serve --prefix project"))
        .exits_with_one_of(&[2, 3])
        .complains("no script \"serve\"");
}

#[test]
fn the_console_script_of_an_editable_install() {
    let report = Scene::new().fuzz("--calls 120", &[installed("editable/bin/recipe-box")]).exits(1).report();
    report.witnessed("path-escape", "save_recipe", "/title");
    assert!(report.stats.coverage > 0);
}

#[test]
fn a_python_module_by_name() {
    let server = [vec![installed("editable/bin/python")], words("-m recipe_box")].concat();
    let report =
        Scene::new().fuzz("--calls 2 --tool save_recipe", &server).exits_with_one_of(&[1, 3]).report();
    report.assert_reached(&["save_recipe"]);
    assert!(report.stats.coverage > 0);
}

#[test]
fn a_compiled_server() {
    let scene = Scene::new();
    let built = concat!(env!("CARGO_BIN_EXE_toolcanary"), "/../rmcp-fixture");
    // By itself, since its folder is mounted.
    let server = scene.write("server/rmcp-fixture", "");
    std::fs::copy(toolcanary_sandbox::normalize(built.as_ref()), &server).expect("scripts/test builds it");
    let report = scene.fuzz("--calls 120", &[server.display().to_string()]).exits(1).report();
    report.witnessed("path-escape", "read_document", "/path");
    report.witnessed("crash", "initial", "/name");
    assert_eq!(report.stats.coverage, 0);
    assert!(report.warnings.iter().any(|warning| warning.to_lowercase().contains("coverage")));
}

#[test]
fn a_shell_wrapper_named_by_a_relative_path() {
    let scene = Scene::new();
    scene.copy_fixture("plain", "project");
    scene.write_script("project/start.sh", r#"node "$(dirname "$0")/quirks.mjs""#);
    scene.fuzz("--calls 40", &words("project/start.sh")).exits(0).report().assert_reached(&["greet"]);
}

#[test]
fn a_server_may_log_into_its_install_tree_which_stays_unwritten() {
    let scene = Scene::new();
    scene.copy_fixture("plain", "project");
    let before = snapshot(&scene.path("project"));
    let run = scene.fuzz("--calls 40", &words("node project/quirks.mjs writes-install"));
    run.exits(0).report().assert_reached(&["greet"]);
    assert!(snapshot(&scene.path("project")) == before);
}

#[test]
fn a_path_that_start_up_misses_is_named_with_its_mount() {
    let scene = Scene::new();
    scene.copy_fixture("plain", "project");
    let settings = scene.write("elsewhere/settings.mjs", "export {};\n");
    scene.write("project/main.mjs", format!("import {settings:?};\nimport \"./quirks.mjs\";\n"));
    let server = words("node project/main.mjs");
    scene.fuzz("--calls 10", &server).exits(3).says("--mount").says("elsewhere");
    scene.fuzz("--calls 40 --mount elsewhere", &server).exits(0).report().assert_reached(&["greet"]);
}
