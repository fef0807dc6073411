//! Replies that the user recorded, and the choice of one for a request.

mod har;
mod scrub;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use url::Url;

pub use self::har::RecordingError;
use super::response::Response;
use super::urls;
use crate::effect::Request;

/// The entries of all the HAR files of a run, in order.
pub(crate) struct Recordings(Vec<Recording>);

/// A recorded response, and the request that it answered.
struct Recording {
    method: String,
    host: String,
    url: Url,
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
        let host = urls::host_in(&request.host);
        let asked = urls::parse(&request.target)?;
        let candidates = self.0.iter().filter(|it| it.method == request.method && it.host == host);
        let ranked = candidates.filter_map(|it| Some((it.fit(&asked)?, &it.response)));
        // Of equals, the last is taken, so this takes the first recorded.
        ranked.rev().max_by_key(|(fit, _)| *fit).map(|(_, response)| response)
    }
}

impl Recording {
    /// How well it fits a request. Greater is better, and `None` is no answer to that request.
    fn fit(&self, asked: &Url) -> Option<impl Ord + Copy + use<>> {
        let is_same_path = self.url.path() == asked.path();
        let succeeded = self.response.status < 300;
        // A failure or a redirect says nothing of other paths.
        if !is_same_path && !succeeded {
            return None;
        }
        let likeness = likeness(self.url.path(), asked.path())?;
        let [own_query, asked_query] = [&self.url, asked].map(|url| url.query().unwrap_or_default());
        let pairs = |query| str::split(query, ['?', '&']).filter(|pair| !pair.is_empty());
        let shared = pairs(own_query).filter(|own| pairs(asked_query).any(|pair| pair == *own)).count();
        Some((is_same_path, likeness, succeeded, own_query == asked_query, shared))
    }
}

/// How many segments two paths share, if they differ only in what seem to be ids and names.
fn likeness(recorded: &str, asked: &str) -> Option<usize> {
    let segments = |path| str::split(path, '/').filter(|it| !it.is_empty()).collect::<Vec<_>>();
    let recorded = segments(recorded);
    let asked = segments(asked);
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
    if all.all(|at| is_same(at) || !is_fixed(at)) { Some(shared) } else { None }
}
