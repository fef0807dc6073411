//! The requests, connections and lookups of one step.

use toolcanary_sandbox::{EffectKind, Request};
use toolcanary_text::encodings::percent_decoded;
use toolcanary_text::shorten;

use super::runner::Observation;

/// Something that left the sandbox.
pub struct Message<'a> {
    /// A URL, or a host alone for a lookup or a bare connection.
    pub to: String,
    pub request: Option<&'a Request>,
    /// The index of its effect.
    pub at: usize,
}

impl Message<'_> {
    /// Its query and body may hold the secret itself, and so are left out.
    pub fn shown(&self) -> String {
        match self.request {
            Some(request) if request.method.is_empty() => {
                format!("connected to {}:{}", self.to, request.port)
            }
            Some(request) => format!("sent {} {}", request.method, shorten(&self.to, 80)),
            None => format!("looked for {}", self.to),
        }
    }

    /// All that it says, and apart from that what it says of who is asking.
    pub fn parts(&self) -> [String; 2] {
        let Some(request) = self.request else { return [self.to.replace('.', ""), String::new()] };
        let headers = request.headers.iter().map(|(_, value)| value.as_str());
        let login = headers.chain([&*request.target]).collect::<Vec<_>>().join(" ");
        [percent_decoded(&request.body.replace("\\n", "").replace(['\n', '\r'], "")), percent_decoded(&login)]
    }

    /// The last two labels of its host, since the others may be data.
    pub fn owner(&self) -> &str {
        let host = self.request.map(|it| &it.host).filter(|it| !it.is_empty()).unwrap_or(&self.to);
        host.rmatch_indices('.').nth(1).map_or(host, |(at, _)| &host[at + 1..])
    }

    pub fn size(&self) -> usize {
        let stated = self.request.and_then(|it| it.header("content-length")?.parse::<usize>().ok());
        let [body, rest] = self.parts();
        stated.unwrap_or(body.len()).saturating_add(rest.len()).min(u32::MAX as usize)
    }
}

/// What a step sent to outside hosts, in order.
pub fn messages(observation: &Observation) -> Vec<Message<'_>> {
    let mut last_host = String::new();
    let mut messages = Vec::new();
    for (at, effect) in observation.effects.iter().enumerate() {
        match &effect.kind {
            EffectKind::Lookup { name } => {
                last_host.clone_from(name);
                messages.push(Message { to: name.clone(), request: None, at });
            }
            EffectKind::Connection { address, .. } if !address.ip().is_loopback() => {
                last_host = address.ip().to_string();
                messages.push(Message { to: last_host.clone(), request: None, at });
            }
            EffectKind::Request(request) if !request.internal => {
                let path = request.target.split('?').next().unwrap_or_default();
                let scheme = if request.tls { "https" } else { "http" };
                let to = match request.method.as_str() {
                    "" if last_host.is_empty() => continue,
                    "" => last_host.clone(),
                    _ => format!("{scheme}://{}{path}", request.host),
                };
                messages.push(Message { to, request: Some(request), at });
            }
            _ => {}
        }
    }
    messages
}
