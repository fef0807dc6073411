//! Reads HAR files as browsers and proxies save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;
use toolcanary_text::decode_text;
use toolcanary_text::encodings::from_base64;

use super::Recording;
use super::scrub::{Scrubber, harmless_location};
use crate::network::response::Response;
use crate::network::urls;

const MAX_FILE_BYTES: u64 = 128 << 20;
const MAX_UNPACKED_BYTES: usize = 8 << 20;
const GZIP: &[u8] = b"\x1f\x8b";

/// A HAR file that cannot be used, and why.
#[derive(Debug, thiserror::Error)]
#[error("the recording {} cannot be used: {problem}", .file.display())]
pub struct RecordingError {
    file: PathBuf,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is larger than {} MiB. Save only the requests that the server makes", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("it is empty")]
    Empty,
    #[error("it is compressed. Unpack it first")]
    Compressed,
    #[error("it is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("it is not a HAR file, since it has no list at log.entries")]
    NotHar,
    #[error("entry {0} has no request.{1}")]
    Lacks(usize, &'static str),
    #[error("the body of entry {0} is marked as base64, and is not")]
    NotBase64(usize),
    #[error("none of its {0} entries holds an HTTP response. Save it with the responses' content")]
    NoResponses(usize),
}

pub(super) fn read(file: &Path) -> Result<Vec<Recording>, RecordingError> {
    recordings_in(file).map_err(|problem| RecordingError { file: file.to_owned(), problem })
}

fn recordings_in(file: &Path) -> Result<Vec<Recording>, Problem> {
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    let text = match bytes {
        bytes if bytes.len() as u64 > MAX_FILE_BYTES => return Err(Problem::TooLarge),
        bytes if bytes.starts_with(GZIP) || bytes.starts_with(b"PK\x03\x04") => {
            return Err(Problem::Compressed);
        }
        bytes => decode_text(&bytes),
    };
    if text.trim().is_empty() {
        return Err(Problem::Empty);
    }
    let document: Value = serde_json::from_str(&text)?;
    let entries = document["log"]["entries"].as_array().ok_or(Problem::NotHar)?;
    let scrubber = Scrubber::of(entries);
    let mut recordings = Vec::new();
    for (entry, number) in entries.iter().zip(1..) {
        recordings.extend(recording(entry, number, &scrubber)?);
    }
    if recordings.is_empty() { Err(Problem::NoResponses(entries.len())) } else { Ok(recordings) }
}

/// `None` for an entry with nothing to replay: blocked, cut short, cached, or not HTTP.
fn recording(entry: &Value, number: usize, scrubber: &Scrubber) -> Result<Option<Recording>, Problem> {
    let field = |name| entry["request"][name].as_str().ok_or(Problem::Lacks(number, name));
    let method = field("method")?;
    let Some(url) = urls::parse(field("url")?) else { return Ok(None) };
    let Some(host) = urls::host_of(&url) else { return Ok(None) };
    let response = &entry["response"];
    let status = response["status"].as_f64().or_else(|| response["status"].as_str()?.trim().parse().ok());
    let status = status.unwrap_or_default() as u16;
    if !url.scheme().starts_with("http") || !(200..600).contains(&status) || status == 304 {
        return Ok(None);
    }
    let header = |wanted: &str| {
        pairs(&response["headers"])
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value)
    };
    let content = &response["content"];
    let text = content["text"].as_str().unwrap_or_default();
    let was_left_out =
        text.is_empty() && status < 300 && content["size"].as_f64().is_some_and(|size| size > 0.0);
    let body = match content["encoding"].as_str() {
        Some(name) if name.eq_ignore_ascii_case("base64") => {
            from_base64(text).ok_or(Problem::NotBase64(number))?
        }
        _ => text.into(),
    };
    if was_left_out {
        return Ok(None);
    }
    let Some(body) = unpacked(body) else { return Ok(None) };
    let location = header("location").or(response["redirectURL"].as_str()).filter(|it| !it.is_empty());
    let content_type = header("content-type").or(content["mimeType"].as_str()).filter(|it| !it.is_empty());
    // No other header is kept: they hold cookies, and lengths and encodings that are no longer true.
    let response = Response {
        status,
        content_type: content_type.unwrap_or("application/octet-stream").to_owned(),
        location: location
            .map(|it| harmless_location(&String::from_utf8_lossy(&scrubber.clean(it.as_bytes())))),
        body: scrubber.clean(&body),
    };
    Ok(Some(Recording { method: method.to_uppercase(), host: host.to_owned(), url, response }))
}

/// The names and values in a list of headers, cookies or parameters.
pub(super) fn pairs(list: &Value) -> impl Iterator<Item = (&str, &str)> {
    list.as_array().into_iter().flatten().filter_map(|pair| pair["name"].as_str().zip(pair["value"].as_str()))
}

/// The body without gzip. The format asks for decoded bodies, but some proxies save them as they were sent.
fn unpacked(body: Vec<u8>) -> Option<Vec<u8>> {
    const PLAIN_HEADER: usize = 10;
    if !body.starts_with(GZIP) {
        return Some(body);
    }
    miniz_oxide::inflate::decompress_to_vec_with_limit(body.get(PLAIN_HEADER..)?, MAX_UNPACKED_BYTES).ok()
}
