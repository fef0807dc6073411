//! Replies that the user recorded, and the choice of one for a request.

mod har;
mod scrub;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub use self::har::RecordingError;
use super::response::Response;
use super::url::{Url, host_in};
use crate::effect::Request;

pub(crate) struct Recordings(Vec<Recording>);

struct Recording {
    method: String,
    host: String,
    path: String,
    query: String,
    response: Response,
}

impl Recordings {
    pub fn load(files: &[PathBuf]) -> Result<Self, RecordingError> {
        let mut all = Vec::new();
        for file in files {
            all.extend(har::read(file)?);
        }
        Ok(Self(all))
    }

    pub fn reply_to(&self, request: &Request) -> Option<&Response> {
        let (host, asked) = (host_in(&request.host), Url::split(&request.target));
        let candidates = self.0.iter().filter(|it| it.method == request.method && it.host == host);
        let ranked = candidates.filter_map(|it| Some((it.fit(&asked)?, &it.response)));
        // Of equals, the last is taken, so this takes the first recorded.
        ranked.rev().max_by_key(|(fit, _)| *fit).map(|(_, response)| response)
    }
}

impl Recording {
    /// Greater is better; `None` is no answer to that request.
    fn fit(&self, asked: &Url) -> Option<impl Ord + Copy + use<>> {
        let (is_same_path, succeeded) = (self.path == asked.path, self.response.status < 300);
        // A failure or a redirect says nothing of other paths.
        let likeness = likeness(&self.path, asked.path).filter(|_| is_same_path || succeeded)?;
        let pairs = |query| str::split(query, ['?', '&']).filter(|pair| !pair.is_empty());
        let shared = pairs(&self.query).filter(|own| pairs(asked.query).any(|pair| pair == *own)).count();
        Some((is_same_path, likeness, succeeded, self.query == asked.query, shared))
    }
}

/// How many segments two paths share, if they differ only in what seem to be ids and names.
fn likeness(recorded: &str, asked: &str) -> Option<usize> {
    let segments = |path| str::split(path, '/').filter(|it| !it.is_empty()).collect::<Vec<_>>();
    let (recorded, asked) = (segments(recorded), segments(asked));
    if recorded.len() != asked.len() {
        return None;
    }
    let is_word = |segment: &str| !segment.contains(|it: char| it.is_ascii_digit() || "%@".contains(it));
    let is_same = |at: usize| recorded[at] == asked[at];
    let resource = recorded.iter().position(|it| is_word(it) && !["api", "rest"].contains(it));
    // A plural names a collection, unless it is the name of a member of the one before it.
    let is_collection = |at: usize| {
        let follows_one = at > 0 && is_same(at - 1) && recorded[at - 1].ends_with('s');
        is_word(recorded[at]) && recorded[at].ends_with('s') && !follows_one
    };
    let is_fixed = |at: usize| Some(at) == resource || is_collection(at);
    let mut all = 0..recorded.len();
    let shared = all.clone().filter(|at| is_same(*at)).count();
    all.all(|at| is_same(at) || !is_fixed(at)).then_some(shared)
}
