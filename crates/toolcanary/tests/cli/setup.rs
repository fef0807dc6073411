//! The user's own backend, started in each sandbox.

use crate::support::Scene;
use crate::support::fixtures::{in_mode, installed, node, notes};

fn with_postgres() -> Scene {
    let scene = Scene::new();
    let programs = std::fs::canonicalize(installed("postgresql")).unwrap();
    let (root, programs) = (programs.parent().unwrap().display(), programs.display());
    scene.write(
        "seed.sql",
        "DROP TABLE IF EXISTS customers; CREATE TABLE customers (name text, city text);\n\
                             INSERT INTO customers VALUES ('sample', 'Lima'), ('other', 'Riga');\n",
    );
    let seed = format!("{programs}/psql -q -h 127.0.0.1 -d postgres -f {}", scene.path("seed.sql").display());
    let settings = format!(
        "[fuzz]\nmounts = ['{root}']\n[fuzz.setup]\n\
         start = '{programs}/initdb -N -A trust /tmp/db && {programs}/postgres -F -D /tmp/db -k /tmp'\n\
         ready = '{programs}/pg_isready -h 127.0.0.1'\nseed = '{seed}'\nreset = '{seed}'\n"
    );
    scene.write("toolcanary.toml", settings);
    scene
}

#[test]
fn a_flaw_is_found_in_front_of_a_real_postgresql() {
    let scene = with_postgres();
    let server = in_mode(node("backend/postgres.mjs"), "flawed");
    let report = scene.fuzz("--calls 400 --config toolcanary.toml", &server).exits(1).report();
    let finding = report.witnessed("sql-injection", "find_customer", "/name");
    assert!(finding.confirmed);
    assert_eq!(report.findings.len(), 1, "the database's own activity is not the server's");
    scene.run(&format!("replay {}", finding.id), &[]).exits(1);
}

#[test]
fn its_safe_twin_is_clean() {
    let server = in_mode(node("backend/postgres.mjs"), "safe");
    let report = with_postgres().fuzz("--calls 400 --config toolcanary.toml", &server).exits(0).report();
    report.assert_reached(&["find_customer", "add_customer"]);
    assert_eq!(report.findings, []);
}

#[test]
fn a_step_that_fails_is_named_with_its_output() {
    let scene = Scene::new();
    scene.write("toolcanary.toml", "[fuzz.setup]\nstart = 'true'\nseed = 'echo no such table; exit 4'\n");
    let run = scene.fuzz("--calls 5 --config toolcanary.toml", &notes("fixed"));
    run.exits(3).says("`seed` exited with status 4").says("no such table");
    // A file that is merely found runs nothing.
    scene.fuzz("--calls 400", &notes("fixed")).exits(0).report().assert_warns("ignored: setup");
}
