//! The headers of a request as places for payloads.

use std::collections::BTreeMap;

use toolcanary_contract::Role;
use toolcanary_http::headers::is_valid_value;

use super::env::TargetEnv;
use super::guesses::FILLER;
use super::surface::is_a_credential;
use crate::input::{Caller, Input};

pub(super) fn role_of(header: &str) -> Role {
    match header.rsplit(['-', '_']).next().unwrap_or_default() {
        "url" | "uri" | "endpoint" | "base" | "referer" => Role::Url,
        "host" | "domain" => Role::Host,
        _ => Role::Name,
    }
}

pub(crate) fn benign_value(header: &str) -> String {
    match role_of(header) {
        Role::Url => format!("http://site.test/{FILLER}"),
        Role::Host => "site.test".to_owned(),
        _ => FILLER.to_owned(),
    }
}

/// What stands before the token in the header's value.
pub(crate) fn scheme_of(header: &str) -> &'static str {
    match header {
        "authorization" => "Bearer ",
        "cookie" => "session=",
        _ => "",
    }
}

/// `base` from a client that sends `text` in the header with that index, unless no header can hold it.
pub(super) fn carrying(
    base: &Input,
    env: &TargetEnv,
    index: usize,
    is_alone: bool,
    text: &str,
) -> Option<Input> {
    let all = &env.surface.headers;
    let is_its_own = |name: &&String| {
        !env.credentials.contains(name) && (name.starts_with("x-") || !is_a_credential(name))
    };
    let others = all.iter().filter(|name| !is_alone && is_its_own(name));
    let mut headers: BTreeMap<_, _> = others.map(|name| (name.clone(), benign_value(name))).collect();
    headers.insert(all[index].clone(), text.to_owned());
    let is_worth_sending = is_valid_value(text) && (is_alone || headers.len() > 1);
    let mut input = base.clone();
    input.calls[base.focus].caller = Caller::Client { is_signed_in: true, headers, path: None };
    is_worth_sending.then_some(input)
}
