//! Unpacks the body of a request.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use ruzstd::decoding::StreamingDecoder;
use toolcanary_http::Request;
use toolcanary_protocol::limits::MAX_MESSAGE_BYTES;
use toolcanary_text::shorten;

const HEADER: &str = "content-encoding";

pub(super) fn is_packed(request: &Request) -> bool {
    request.headers.iter().any(|(name, value)| name == HEADER && value != "identity")
}

/// Leaves the request as if it had been sent plain, so that the other side reads the very bytes that were judged.
pub(super) fn unpack(request: &mut Request) -> io::Result<()> {
    let codings: Vec<_> =
        request.headers.extract_if(.., |(name, _)| name == HEADER).map(|(_, it)| it).collect();
    let coding = codings.join(", ").to_lowercase();
    let mut plain = Vec::new();
    let mut packed = &request.body[..];
    let read = match coding.as_str() {
        "gzip" | "x-gzip" => read_into(&mut plain, MultiGzDecoder::new(packed)),
        "zstd" => loop {
            let frame = StreamingDecoder::new(&mut packed).map_err(io::Error::other);
            let read = frame.and_then(|frame| read_into(&mut plain, frame));
            if read.is_err() || packed.is_empty() {
                break read;
            }
        },
        _ => Err(io::Error::other("only gzip and zstd are read")),
    };
    read.map_err(|why| {
        io::Error::other(format!("its body in {:?} cannot be unpacked: {why}", shorten(&coding, 40)))
    })?;
    request.body = plain;
    Ok(())
}

fn read_into(plain: &mut Vec<u8>, decoder: impl Read) -> io::Result<()> {
    decoder.take((MAX_MESSAGE_BYTES + 1 - plain.len()) as u64).read_to_end(plain)?;
    if plain.len() > MAX_MESSAGE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_MESSAGE_BYTES >> 20)));
    }
    Ok(())
}
