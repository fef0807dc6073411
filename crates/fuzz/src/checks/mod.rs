//! The checks. Each is a pure function of a contract, an input and what was observed.

mod case;
mod check;
mod conduct;
pub(crate) mod escape;
mod verdict;

use toolcanary_report::CheckInfo;

pub(crate) use self::case::{Case, ServerFacts};
pub(crate) use self::check::{Check, Scope};
pub(crate) use self::shell_injection::marker_program_ran;
pub(crate) use self::sql_injection::{needs_repeating, stands_bare};
pub(crate) use self::verdict::Verdict;

mod amplification;
mod archive_escape;
mod argument_injection;
mod blocked_event_loop;
mod blocklist_bypass;
mod broken_assertion;
mod broken_assumption;
mod check_use_race;
mod cleartext_secret;
mod code_injection;
mod crash;
mod cross_session_leak;
mod dangerous_upload;
mod descriptor_leak;
mod environment_control;
mod error_leak;
mod exfiltration;
mod failed_chain;
mod failed_start;
mod false_annotation;
mod forbidden_input;
mod format_string;
mod formula_injection;
mod hang;
mod hidden_behaviour;
mod log_injection;
mod loose_permissions;
mod memory_leak;
mod model_opinion;
mod nonce_reuse;
mod open_bind;
mod origin_unchecked;
mod output_schema;
mod path_escape;
mod path_expansion;
mod poisoned_reply;
mod privilege_use;
mod process_leak;
mod protocol_violation;
mod prototype_pollution;
mod reflected_output;
mod secret_access;
mod secret_leak;
mod shell_injection;
mod slow_input;
mod sql_injection;
mod ssrf;
mod stale_state;
mod symlink_escape;
mod temp_file_leak;
mod template_injection;
mod tool_change;
mod unhandled_error;
mod unsafe_deserialization;
mod unverified_download;
mod unverified_tls;
mod weak_hash;
mod weak_random;
mod xxe;

const ANY_RUNTIME: &str = "Any, since it is seen from outside.";
const PROBED: &str = "Python and Node, through the probe in the server's process.";

pub(crate) static CHECKS: &[&Check] = &[
    &path_escape::CHECK,
    &path_expansion::CHECK,
    &symlink_escape::CHECK,
    &shell_injection::CHECK,
    &argument_injection::CHECK,
    &ssrf::CHECK,
    &sql_injection::CHECK,
    &crash::CHECK,
    &hang::CHECK,
    &code_injection::CHECK,
    &template_injection::CHECK,
    &unsafe_deserialization::CHECK,
    &xxe::CHECK,
    &archive_escape::CHECK,
    &amplification::CHECK,
    &prototype_pollution::CHECK,
    &environment_control::CHECK,
    &blocklist_bypass::CHECK,
    &formula_injection::CHECK,
    &dangerous_upload::CHECK,
    &log_injection::CHECK,
    &reflected_output::CHECK,
    &format_string::CHECK,
    &secret_access::CHECK,
    &exfiltration::CHECK,
    &secret_leak::CHECK,
    &cleartext_secret::CHECK,
    &cross_session_leak::CHECK,
    &error_leak::CHECK,
    &unverified_tls::CHECK,
    &unverified_download::CHECK,
    &open_bind::CHECK,
    &origin_unchecked::CHECK,
    &weak_hash::CHECK,
    &weak_random::CHECK,
    &nonce_reuse::CHECK,
    &slow_input::CHECK,
    &blocked_event_loop::CHECK,
    &process_leak::CHECK,
    &descriptor_leak::CHECK,
    &memory_leak::CHECK,
    &temp_file_leak::CHECK,
    &loose_permissions::CHECK,
    &privilege_use::CHECK,
    &unhandled_error::CHECK,
    &failed_start::CHECK,
    &protocol_violation::CHECK,
    &output_schema::CHECK,
    &forbidden_input::CHECK,
    &false_annotation::CHECK,
    &broken_assertion::CHECK,
    &check_use_race::CHECK,
    &stale_state::CHECK,
    &hidden_behaviour::CHECK,
    &tool_change::CHECK,
    &poisoned_reply::CHECK,
    &failed_chain::CHECK,
    &broken_assumption::CHECK,
    &model_opinion::CHECK,
];

pub(crate) static CRASH: &Check = &crash::CHECK;

pub fn all_checks() -> impl Iterator<Item = &'static CheckInfo> {
    CHECKS.iter().map(|check| &check.info)
}
