//! Reads one HTTP request.

use std::io::{self, BufRead, BufReader, Read, Write};

use toolcanary_protocol::limits::{MAX_HTTP_HEAD_BYTES, MAX_HTTP_HEADERS, MAX_MESSAGE_BYTES};

pub(crate) struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        super::header(&self.headers, name)
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// `None` when the client has no more to ask.
    pub(crate) fn read(reader: &mut BufReader<impl Read + Write>) -> io::Result<Option<Self>> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") {
            match line(reader, &mut head) {
                Err(_) if head.is_empty() => return Ok(None),
                other => other?,
            }
        }
        let mut slots = [httparse::EMPTY_HEADER; MAX_HTTP_HEADERS];
        let mut parsed = httparse::Request::new(&mut slots);
        parsed.parse(&head).map_err(io::Error::other)?;
        let headers = parsed
            .headers
            .iter()
            .map(|it| (it.name.to_owned(), String::from_utf8_lossy(it.value).into_owned()))
            .collect();
        let target = parsed
            .path
            .filter(|path| path.starts_with('/'))
            .ok_or_else(|| io::Error::other("it names no path"))?;
        let mut request = Self {
            method: parsed.method.unwrap_or_default().to_owned(),
            target: target.to_owned(),
            headers,
            body: Vec::new(),
        };
        if request.header("content-encoding").is_some_and(|it| it != "identity") {
            return Err(io::Error::other("a compressed body cannot be judged"));
        }
        // A server would read other text than the guard does.
        let kind = request.header("content-type").unwrap_or_default().to_lowercase().replace(['"', ' '], "");
        if kind.contains("charset=") && !kind.contains("charset=utf-8") {
            return Err(io::Error::other("its text is not UTF-8"));
        }
        if request.header("expect").is_some() {
            reader.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        request.read_body(reader)?;
        Ok(Some(request))
    }

    fn read_body(&mut self, reader: &mut BufReader<impl Read + Write>) -> io::Result<()> {
        if self.header("transfer-encoding").is_none() {
            let length = self.header("content-length").unwrap_or("0").parse().map_err(io::Error::other)?;
            return self.extend(reader, length);
        }
        loop {
            let mut size = Vec::new();
            line(reader, &mut size)?;
            let Ok(httparse::Status::Complete((_, length))) = httparse::parse_chunk_size(&size) else {
                return Err(io::Error::other("a chunk has no size"));
            };
            self.extend(reader, length)?;
            line(reader, &mut Vec::new())?;
            if length == 0 {
                return Ok(());
            }
        }
    }

    fn extend(&mut self, reader: &mut impl Read, length: u64) -> io::Result<()> {
        if length > (MAX_MESSAGE_BYTES - self.body.len()) as u64 {
            return Err(io::Error::other(format!("it is larger than {} MiB", MAX_MESSAGE_BYTES >> 20)));
        }
        if reader.take(length).read_to_end(&mut self.body)? as u64 == length {
            Ok(())
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }
}

fn line(reader: &mut impl BufRead, into: &mut Vec<u8>) -> io::Result<()> {
    let count = reader.take((MAX_HTTP_HEAD_BYTES - into.len()) as u64).read_until(b'\n', into)?;
    if count > 0 && into.ends_with(b"\n") {
        Ok(())
    } else {
        Err(io::Error::other("its head is cut short, or too long"))
    }
}
