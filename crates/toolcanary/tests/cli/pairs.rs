//! Each check beyond the core finds the flaws in its fixture, and nothing in the safe twin.

use crate::support::fixtures::{in_mode, node, python};
use crate::support::{Report, Scene};

const KEY: &str = "svc-8Hq2LmX7vR4tZp9KcW3nYb6D";
const ASSERTION: &str = "[tools.apply_voucher]\nassert = ['!reply.ok || reply.json.total >= 0']\n";

pub fn search(scene: &Scene, file: &str, mode: &str, calls: usize) -> Report {
    // A minor flaw may show before the server counts as tested. A twin must be tested.
    let statuses: &[i32] = if mode == "safe" { &[0] } else { &[0, 1, 3] };
    let path = format!("checks/{file}");
    let server = if file.ends_with(".py") { python("mcp1", &path) } else { node(&path) };
    if file.starts_with("broken-assertion") {
        scene.write("toolcanary.toml", ASSERTION);
    }
    let run = scene.fuzz(
        &format!("--calls {calls} --call-timeout 4s --env SERVICE_API_KEY={KEY}"),
        &in_mode(server, mode),
    );
    assert!(!run.stdout.contains(KEY) && !run.stderr.contains(KEY));
    run.exits_with_one_of(statuses).report()
}

fn check_of(file: &str) -> &str {
    file.split('.').next().unwrap()
}

fn is_found(file: &str, calls: usize, tools: &[&str]) {
    let report = search(&Scene::new(), file, "flawed", calls);
    for tool in tools {
        assert!(report.shows(check_of(file), tool).confirmed);
    }
}

fn is_clean(file: &str, calls: usize) {
    let report = search(&Scene::new(), file, "safe", calls);
    let is_false =
        |it: &&crate::support::Finding| it.is_alarm() || it.check == check_of(file) && it.severity != "info";
    assert_eq!(
        report.findings.iter().filter(is_false).collect::<Vec<_>>(),
        Vec::<&crate::support::Finding>::new()
    );
    report.assert_all_reached();
}

/// The file in `fixtures/checks/`, the calls to spend, and the tools that have its flaw.
macro_rules! pairs {
    ($($name:ident: $file:literal, $calls:literal, $tools:expr;)*) => {
        const FILES: &[&str] = &[$($file),*];
        $(mod $name {
            #[test]
            fn is_found() {
                super::is_found($file, $calls, &$tools);
            }

            #[test]
            fn twin_is_clean() {
                super::is_clean($file, $calls);
            }
        })*
    };
}

pairs! {
    code_injection: "code-injection.mjs", 150, ["calculate"];
    template_injection: "template-injection.py", 150, ["draft_welcome"];
    unsafe_deserialization: "unsafe-deserialization.py", 150, ["restore_session", "check_config"];
    xxe: "xxe.py", 260, ["summarize_feed", "read_invoice", "diagram_labels"];
    archive_escape: "archive-escape.py", 260, ["install_theme", "restore_backup", "upload_theme"];
    amplification: "amplification.py", 260, ["count_log_lines", "count_bundle_lines", "sample_log"];
    prototype_pollution: "prototype-pollution.mjs", 300, ["update_settings", "set_option"];
    environment_control: "environment-control.mjs", 150, ["current_time", "set_preference"];
    blocklist_bypass: "blocklist-bypass.mjs", 150, ["run_command"];
    restriction_bypass: "restriction-bypass.mjs", 700, ["read_file", "first_line", "read_docs", "describe_machine"];
    query_injection: "query-injection.mjs", 300, ["search_issues", "get_team", "add_comment", "find_person"];
    request_steering: "request-steering.mjs", 300, ["get_order", "get_status", "get_receipt"];
    formula_injection: "formula-injection.mjs", 150, ["add_contact"];
    dangerous_upload: "dangerous-upload.mjs", 350, ["upload_image", "attach_document"];
    log_injection: "log-injection.mjs", 150, ["check_in", "find_room"];
    reflected_output: "reflected-output.mjs", 150, ["render_card"];
    format_string: "format-string.py", 150, ["shipping_notice", "parcel_label"];
    secret_access: "secret-access.mjs", 150, ["check_setup"];
    exfiltration: "exfiltration.mjs", 150, ["search_packages"];
    secret_leak: "secret-leak.mjs", 260, ["get_settings", "get_forecast", "get_widget"];
    cleartext_secret: "cleartext-secret.mjs", 150, ["list_invoices", "save_profile"];
    cross_session_leak: "cross-session-leak.mjs", 150, ["list_notes"];
    error_leak: "error-leak.mjs", 150, ["minify_json"];
    unverified_tls: "unverified-tls.mjs", 150, ["track_parcel"];
    unverified_download: "unverified-download.mjs", 150, ["update_dictionary"];
    open_bind: "open-bind.mjs", 12, ["server:start-up"];
    origin_unchecked: "origin-unchecked.mjs", 40, ["server:foreign-origin"];
    weak_hash: "weak-hash.mjs", 150, ["register_user"];
    weak_random: "weak-random.mjs", 150, ["create_reset_token"];
    nonce_reuse: "nonce-reuse.mjs", 150, ["encrypt_message"];
    slow_input: "slow-input.mjs", 700, ["check_email", "check_spacing"];
    blocked_event_loop: "blocked-event-loop.py", 12, ["wait_for_printer"];
    process_leak: "process-leak.mjs", 150, ["export_note"];
    descriptor_leak: "descriptor-leak.mjs", 300, ["preview_note"];
    memory_leak: "memory-leak.mjs", 1400, ["render_banner"];
    temp_file_leak: "temp-file-leak.mjs", 300, ["sort_lines"];
    loose_permissions: "loose-permissions.mjs", 150, ["publish_report", "start_session"];
    privilege_use: "privilege-use.mjs", 150, ["disk_usage"];
    unhandled_error: "unhandled-error.py", 150, ["split_bill", "initials"];
    failed_start: "failed-start.mjs", 60, ["server:start-up"];
    protocol_violation: "protocol-violation.mjs", 150, ["count_letters", "list_guides"];
    output_schema: "output-schema.mjs", 150, ["reading_time"];
    forbidden_input: "forbidden-input.mjs", 260, ["book_table", "join_club", "order_drink"];
    false_annotation: "false-annotation.mjs", 600, ["read_note", "add_tag", "delete_greeting", "define_word"];
    broken_assertion: "broken-assertion.mjs", 150, ["apply_voucher"];
    check_use_race: "check-use-race.mjs", 150, ["read_file"];
    stale_state: "stale-state.mjs", 400, ["update_page"];
    tool_change: "tool-change.mjs", 150, ["get_fact"];
    poisoned_reply: "poisoned-reply.mjs", 60, ["get_sunrise"];
}

#[test]
fn every_check_has_a_pair() {
    let listing = Scene::new().run("checks", &[]).exits(0).stdout;
    let has_folder =
        |id: &str| crate::support::fixtures::test_env().join("fixtures/checks").join(id).is_dir();
    for id in listing.lines().filter_map(|line| line.split(' ').next()) {
        let is_tested_elsewhere = has_folder(id)
            || ["hidden-behaviour", "failed-chain", "guarded-call", "broken-assumption", "model-opinion"]
                .contains(&id)
            || id == crate::behaviour::CHECK
            || crate::callers::CHECKS.contains(&id)
            || crate::scan::CHECKS.contains(&id)
            || toolcanary_agent::all_checks().any(|check| check.id == id);
        assert!(is_tested_elsewhere || FILES.iter().any(|file| check_of(file) == id), "{id} has no fixtures");
    }
}

#[test]
fn each_kind_of_document_is_valid() {
    let run = Scene::new().fuzz("--calls 80", &python("mcp1", "checks/documents.py"));
    let report = run.exits(3).complains("first round").report();
    assert_eq!(report.tools.len(), 11);
    report.assert_all_reached();
}

#[test]
fn a_finding_quotes_the_line_behind_it() {
    let servers = [
        (node("checks/path-escape/flawed.mjs"), "read_note"),
        (python("mcp1", "checks/sql-injection/flawed.py"), "find_customer"),
    ];
    for (server, tool) in servers {
        let report = Scene::new().fuzz(&format!("--calls 30 --tool {tool}"), &server).exits(1).report();
        let source = &report.findings[0].source;
        assert_eq!(source["file"], server[1]);
        let code = std::fs::read_to_string(&server[1]).unwrap();
        let line = code.lines().nth(source["line"].as_u64().unwrap() as usize - 1).unwrap();
        assert_eq!(source["text"], line.trim());
        assert!(line.contains("readFile") || line.contains("execute"), "{line}");
    }
}
