//! Reads HTTP/1 requests from a peer that may send anything.

use std::io::{self, BufRead, BufReader, Read, Write};

use crate::effect::Request;

const LONGEST_HEAD: usize = 64 << 10;
const MOST_HEADERS: usize = 128;
const LONGEST_CHUNK_LINE: u64 = 1 << 10;
const KEPT_BODY: usize = 16 << 10;
const LONGEST_BODY: u64 = 256 << 20;

/// Fills in `request` up to its headers. Returns whether the client would keep the connection open.
pub(crate) fn read_head(reader: &mut impl BufRead, request: &mut Request) -> io::Result<bool> {
    let mut bytes = Vec::new();
    while bytes.len() < LONGEST_HEAD {
        let (earlier, arrived) = (bytes.len(), reader.fill_buf()?);
        if arrived.is_empty() {
            break;
        }
        bytes.extend_from_slice(arrived);
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = head.parse(&bytes).map_err(io::Error::other)? else {
            reader.consume(bytes.len() - earlier);
            continue;
        };
        reader.consume(length.saturating_sub(earlier));
        head.method.unwrap_or_default().clone_into(&mut request.method);
        head.path.unwrap_or_default().clone_into(&mut request.target);
        let pair = |header: &httparse::Header| {
            (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        };
        request.headers = head.headers.iter().map(pair).collect();
        request.host = request.header("host").unwrap_or_default().to_lowercase();
        return Ok(head.version == Some(1) && !says(request, "connection", "close"));
    }
    Err(io::ErrorKind::InvalidData.into())
}

/// Keeps the start of the body in `request`, even if the rest never comes.
pub(crate) fn read_body<S: Read + Write>(reader: &mut BufReader<S>, request: &mut Request) -> io::Result<()> {
    if says(request, "expect", "100-continue") {
        reader.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        reader.get_mut().flush()?;
    }
    let (mut reader, mut kept) = (reader.take(LONGEST_BODY), Vec::new());
    let result = if says(request, "transfer-encoding", "chunked") {
        read_chunks(&mut reader, &mut kept)
    } else {
        let length = request.header("content-length").map_or(Ok(0), |length| length.trim().parse());
        length.map_err(io::Error::other).and_then(|length| read_part(&mut reader, length, &mut kept))
    };
    request.body = String::from_utf8_lossy(&kept).into_owned();
    request.body.truncate(request.body.floor_char_boundary(KEPT_BODY));
    result
}

fn says(request: &Request, header: &str, word: &str) -> bool {
    request.header(header).is_some_and(|value| value.to_lowercase().contains(word))
}

fn read_chunks(reader: &mut impl BufRead, kept: &mut Vec<u8>) -> io::Result<()> {
    loop {
        match httparse::parse_chunk_size(&read_line(reader)?) {
            Ok(httparse::Status::Complete((_, 0))) => break,
            Ok(httparse::Status::Complete((_, length))) => read_part(reader, length, kept)?,
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
        read_line(reader)?;
    }
    // Trailers, up to an empty line.
    while !read_line(reader)?.trim_ascii().is_empty() {}
    Ok(())
}

fn read_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(LONGEST_CHUNK_LINE).read_until(b'\n', &mut line)?;
    if line.ends_with(b"\n") { Ok(line) } else { Err(io::ErrorKind::InvalidData.into()) }
}

fn read_part(reader: &mut impl Read, length: u64, kept: &mut Vec<u8>) -> io::Result<()> {
    let mut part = reader.take(length);
    part.by_ref().take((KEPT_BODY - kept.len()) as u64).read_to_end(kept)?;
    io::copy(&mut part, &mut io::sink())?;
    if part.limit() == 0 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
