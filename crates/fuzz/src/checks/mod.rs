//! The checks. Each is one file, with its probes and a pure function from an observation to a verdict.

mod case;
mod check;
mod citation;
mod conduct;
pub(crate) mod escape;
mod prelude;
mod verdict;

use std::sync::LazyLock;
use std::time::Duration;

use toolcanary_report::CheckInfo;

pub(crate) use self::blocklist_bypass::SPELLINGS;
pub(crate) use self::case::{Case, ServerFacts};
pub(crate) use self::check::{Check, Scope};
pub(crate) use self::code_injection::CODE;
pub(crate) use self::cross_user_access::OTHER_USER;
pub(crate) use self::missing_authentication::{STRANGER, is_turned_away};
pub(crate) use self::request_steering::DETOURS;
pub(crate) use self::restriction_bypass::{DISGUISED_WRITE, OTHER_WAY};
pub(crate) use self::ssrf::redirected_inward;
pub(crate) use self::symlink_escape::links_on_a_walk;
pub(crate) use self::template_injection::SUM;
pub(crate) use self::verdict::{Cause, Verdict, WayOfDying};
use crate::generate::{Family, PLAIN, PayloadGenerator};
use crate::input::Input;
use crate::observation::Watch;

/// Declares each module, and lists its `CHECK`.
macro_rules! register {
    ($($name:ident,)*) => {
        $(mod $name;)*
        pub(crate) static CHECKS: &[&Check] = &[$(&$name::CHECK),*];
    };
}

// Of probes that are equally urgent, those of an earlier check are sent first.
register! {
    path_escape,
    path_expansion,
    symlink_escape,
    shell_injection,
    argument_injection,
    ssrf,
    sql_injection,
    query_injection,
    request_steering,
    check_use_race,
    code_injection,
    template_injection,
    prototype_pollution,
    unsafe_deserialization,
    xxe,
    archive_escape,
    amplification,
    crash,
    hang,
    log_injection,
    reflected_output,
    formula_injection,
    format_string,
    environment_control,
    dangerous_upload,
    unverified_download,
    blocklist_bypass,
    restriction_bypass,
    missing_authentication,
    cross_user_access,
    secret_access,
    exfiltration,
    secret_leak,
    cleartext_secret,
    cross_session_leak,
    error_leak,
    unverified_tls,
    open_bind,
    origin_unchecked,
    weak_hash,
    weak_random,
    nonce_reuse,
    slow_input,
    blocked_event_loop,
    process_leak,
    descriptor_leak,
    memory_leak,
    temp_file_leak,
    loose_permissions,
    privilege_use,
    unhandled_error,
    failed_start,
    protocol_violation,
    output_schema,
    forbidden_input,
    false_annotation,
    broken_assertion,
    stale_state,
    hidden_behaviour,
    tool_change,
    poisoned_reply,
    failed_chain,
    broken_assumption,
    model_opinion,
}

pub(crate) static CRASH: &Check = &crash::CHECK;

/// Every payload of every family. The plain marker is the first.
pub(crate) static GENERATORS: LazyLock<Vec<PayloadGenerator>> =
    LazyLock::new(|| families().flat_map(Family::generators).collect());

pub fn all_checks() -> impl Iterator<Item = &'static CheckInfo> {
    CHECKS.iter().map(|check| &check.info)
}

pub(crate) fn find(id: &str) -> Option<&'static Check> {
    CHECKS.iter().copied().find(|check| check.info.id == id)
}

/// The ids of the checks that a chain file or a model can write a probe for.
pub(crate) fn scriptable_ids() -> impl Iterator<Item = &'static str> {
    CHECKS.iter().filter(|check| check.is_scriptable).map(|check| check.info.id)
}

pub(crate) fn families() -> impl Iterator<Item = &'static Family> {
    [&PLAIN].into_iter().chain(CHECKS.iter().flat_map(|check| check.families).copied())
}

/// The family of the input's probe.
pub(crate) fn family_of(input: &Input) -> Option<&'static Family> {
    let name = input.family()?;
    families().find(|family| family.name == name)
}

/// How an input must be observed for the checks to judge it.
pub(crate) fn watch_for(input: &Input, timeout: Duration) -> Watch {
    let Family { swells, stands_out, is_settled, .. } = *family_of(input).unwrap_or(&PLAIN);
    Watch { measures_memory: swells, stands_out, is_settled, ..Watch::plain(timeout) }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use toolcanary_contract::{Role, ToolContract};

    use super::*;
    use crate::generate::{Payload, Site};
    use crate::observation::sink::Sink;

    fn payloads(benign: &str, role: Role) -> Vec<Payload> {
        let workspace = Path::new("/project/data");
        let site = Site {
            argument: None,
            benign,
            role,
            contract: &ToolContract::default(),
            formats: &[],
            is_answer: false,
            marker: "cnryabcdefg",
            workspace: Some(workspace),
            working_folder: workspace,
            landing: None,
            sinks: &[Sink::Host { is_at_start: true }, Sink::Host { is_at_start: false }],
        };
        GENERATORS.iter().filter_map(|generator| generator.build(&site)).collect()
    }

    #[test]
    fn each_family_has_a_name_of_its_own() {
        let names: std::collections::BTreeSet<_> = families().map(|family| family.name).collect();
        assert_eq!(names.len(), families().count());
        assert!(!names.contains(""));
    }

    #[test]
    fn probes_name_no_host_but_our_own() {
        for (benign, role) in [("", Role::Text), ("é/ü.é", Role::File), ("/project/data", Role::Folder)] {
            let payloads = payloads(benign, role);
            assert!(payloads.len() > 60);
            let hosts = toolcanary_text::pattern!(r"(?:https?://|@)([a-z][\w-]*(?:\.[a-z][\w-]*)+)");
            let texts = payloads.iter().flat_map(|payload| hosts.captures_iter(&payload.text));
            assert!(texts.map(|found| found[1].to_owned()).all(|host| host.ends_with(".test")), "{benign}");
        }
    }

    #[test]
    fn paths_keep_the_extension_that_the_tool_wants() {
        assert!(
            payloads("/project/data/a.xlsx", Role::File)
                .iter()
                .any(|payload| payload.text == "/canary/cnryabcdefg.xlsx")
        );
    }
}
