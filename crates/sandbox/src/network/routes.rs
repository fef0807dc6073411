//! Answers that differ from one kind of request to another.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use toolcanary_text::pattern;

use super::plausible;
use super::urls::path_in;
use crate::effect::Request;

/// The first words of a body name the operation of an API that has only one URL.
const BODY_WORDS: usize = 10;
const MAX_SEGMENTS: usize = 16;

/// The answer to one kind of request. A request gets that of the route which it is most like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The words that the request is known by: its method, its host, the parts of its path and so on. They are hashed,
    /// since a key may be among them.
    pub request: BTreeSet<u32>,
    /// Without one, it gets the page or the picture that suits it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
}

impl Route {
    /// The route that answers this request plausibly. A request for a token, or for leave to crawl, has none.
    pub fn of(request: &Request) -> Option<Self> {
        let body = serde_json::from_slice(&plausible::reply(request).body).ok();
        plausible::preliminary(request).is_none().then(|| Self {
            request: words_of(request),
            body,
            status: None,
        })
    }

    /// The index of the route that answers the request.
    pub fn find(routes: &[Self], request: &Request) -> Option<usize> {
        let words = words_of(request);
        (0..routes.len()).max_by_key(|index| routes[*index].percent_shared_with(&words))
    }

    /// Whether the two have most of their words in common.
    pub fn is_like(&self, other: &Self) -> bool {
        self.percent_shared_with(&other.request) >= 50
    }

    fn percent_shared_with(&self, words: &BTreeSet<u32>) -> usize {
        100 * self.request.intersection(words).count() / self.request.union(words).count().max(1)
    }

    /// The JSON that it sends as the route with this index. The blanks after it give equal answers different
    /// lengths, by which the instrumentation tells them apart.
    pub fn json(&self, index: usize) -> Option<String> {
        self.body.as_ref().map(|body| format!("{body}{:index$}", ""))
    }
}

fn words_of(request: &Request) -> BTreeSet<u32> {
    let path = path_in(&request.target);
    let segments: Vec<&str> = path.split('/').filter(|it| !it.is_empty()).take(MAX_SEGMENTS).collect();
    let mut words = vec![request.method.clone(), request.host.clone(), "/".repeat(segments.len())];
    for (depth, segment) in segments.iter().enumerate() {
        let is_an_id = segment.chars().filter(char::is_ascii_digit).count() * 3 > segment.len();
        words.push(format!("{}{}", "/".repeat(depth + 1), if is_an_id { "0" } else { segment }));
    }
    let parameters = pattern!(r"[?&]([\w.-]+)=").captures_iter(&request.target).take(MAX_SEGMENTS);
    words.extend(parameters.map(|found| format!("?{}", &found[1])));
    let operation = request.header("x-amz-target").or(request.header("soapaction")).unwrap_or(&request.body);
    // Ids and times, which have digits, differ from one call to the next.
    let plain = pattern!(r"[\w-]+").find_iter(operation).map(|word| word.as_str());
    let plain = plain.filter(|word| pattern!(r"^[A-Za-z_]{3,30}$").is_match(word));
    words.extend(plain.take(BODY_WORDS).map(str::to_owned));
    words.iter().map(Sha256::digest).map(|hash| u32::from_le_bytes([hash[0], hash[1], hash[2], 0])).collect()
}
