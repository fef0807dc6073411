//! `report` writes a saved JSON report as the run itself would have.

use std::fs;

use serde_json::{Value, json};

use crate::scan::{POISON, tool};
use crate::support::fixtures::notes;
use crate::support::{Run, Scene, fuzz_arguments};

const FORMATS: [&str; 6] = ["text", "json", "sarif", "junit", "markdown", "html"];

/// The text without its numbers, for a run's times differ from the next one's.
fn wording(text: &str) -> String {
    text.replace(|it: char| it.is_ascii_digit() || it == '.', "")
}

fn with_scan() -> Scene {
    let scene = Scene::new();
    scene.write("tools.json", json!([tool("añadir", POISON)]).to_string());
    scene.run("scan tools.json --format json --output run.json", &[]).exits(1);
    scene
}

#[test]
fn the_reports_of_scan_audit_and_skills_convert_to_what_the_run_writes() {
    let scene = with_scan();
    scene.copy_fixture("stored/1", ".");
    let run = |arguments: &str| Run::of(scene.toolcanary(arguments, &[]).env("HOME", scene.path("home")));
    for verb in ["scan tools.json --fail-on low", "audit audit.jsonl --policy policy.toml", "skills skills"] {
        let saved = run(&format!("{verb} --format json")).stdout;
        scene.write("run.json", &saved);
        assert_eq!(run("report run.json --format json").exits(0).stdout, saved);
        for format in FORMATS {
            let converted = run(&format!("report run.json --format {format}")).exits(0).stdout;
            let direct = run(&format!("{verb} --format {format}")).stdout;
            assert_eq!(wording(&converted), wording(&direct), "{verb} as {format}");
        }
    }
}

#[test]
fn the_reports_of_one_server_and_of_many_convert_to_what_the_run_writes() {
    let scene = Scene::new();
    scene.write("servers.toml", format!("[servers.notes]\ncommand = {:?}\n", notes("flawed")));
    for (flags, server) in [("", notes("flawed")), ("--all --manifest servers.toml", Vec::new())] {
        let fuzz = fuzz_arguments(&format!("--calls 30 {flags}"));
        scene.run(&format!("{fuzz} --format json --output run.json"), &server).exits(1);
        assert_eq!(scene.run("report run.json --format sarif --output run.sarif", &[]).exits(0).stdout, "");
        let direct = scene.run(&format!("{fuzz} --format sarif"), &server).exits(1).stdout;
        assert_eq!(wording(&fs::read_to_string(scene.path("run.sarif")).unwrap()), wording(&direct));
    }
}

#[test]
fn a_run_that_the_release_saved_converts() {
    let scene = Scene::new();
    scene.copy_fixture("stored/1/state/runs", ".");
    for format in FORMATS {
        scene
            .run(&format!("report 3f0a2c4d1c896e4d.json --format {format}"), &[])
            .exits(0)
            .says("7ccaf47e2288");
    }
}

#[test]
fn a_report_is_read_however_it_was_saved() {
    let scene = with_scan();
    let expected = scene.run("report run.json", &[]).exits(0).says("añadir").stdout;
    let crlf =
        format!("\u{feff}{}", fs::read_to_string(scene.path("run.json")).unwrap().replace('\n', "\r\n"));
    let utf16: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [crlf.as_bytes(), &utf16] {
        scene.write("saved.json", content);
        assert_eq!(scene.run("report saved.json", &[]).exits(0).stdout, expected);
    }
}

#[test]
fn what_is_no_report_is_named_and_leaves_the_output_alone() {
    let scene = with_scan();
    scene.copy_fixture("stored/1/state/findings", ".");
    let good = fs::read_to_string(scene.path("run.json")).unwrap();
    scene.write("out.html", "kept");
    let refused =
        |file: &str| scene.run(&format!("report {file} --output out.html"), &[]).exits(2).complains(file);
    refused("missing.json");
    refused("7ccaf47e2288.json").complains("toolcanary replay");
    for (content, cause) in [
        ("", "is empty"),
        (&good[..40], "not a report"),
        ("[]", "not a report"),
        (&good.replacen("\"format_version\": 1", "\"format_version\": 2", 1), "later toolcanary"),
        (&good.replacen("\"complete\": true", "\"complete\": 7", 1), "line 4"),
    ] {
        scene.write("bad.json", content);
        refused("bad.json").complains(cause);
    }
    assert_eq!(fs::read_to_string(scene.path("out.html")).unwrap(), "kept");
}

#[test]
fn a_report_s_text_stays_text() {
    let scene = with_scan();
    let mut report: Value = serde_json::from_slice(&fs::read(scene.path("run.json")).unwrap()).unwrap();
    let hostile = "<script>\u{1b}[2J\n::error::forged";
    for pointer in ["/verb", "/findings/0/id", "/findings/0/check", "/findings/0/fix", "/target/name"] {
        *report.pointer_mut(pointer).unwrap() = hostile.into();
    }
    scene.write("run.json", report.to_string());
    for format in FORMATS {
        let shown = scene
            .run(&format!("report run.json --format {format}"), &[])
            .exits(0)
            .says("forged")
            .complains("is not known")
            .stdout;
        assert!(
            !shown.contains('\u{1b}') && !shown.lines().any(|line| line.trim().starts_with("::")),
            "{format}"
        );
        assert!(!["html", "junit"].contains(&format) || !shown.contains("<script>"), "{format}");
    }
}
