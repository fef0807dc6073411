//! A server's side of one request, on a blocking stream.
//!
//! hyper frames the bodies and writes the response. It works on a pipe in memory, which [`Exchange`] fills
//! from the stream and empties into it. So there is no runtime and no thread, and a write has been sent when
//! it returns.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::pin::{Pin, pin};
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http_body_util::BodyExt;
use http_body_util::channel::{Channel, Sender};
use hyper::body::{Body, Frame, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::oneshot;

use crate::headers::{self, MAX_HEAD_BYTES, MAX_HEADERS};
use crate::message::{Head, Request};

/// One request that has been received, and the response to it.
///
/// Start with [`read_head`](Self::read_head) and [`read_body`](Self::read_body). Then either
/// [`respond`](Self::respond) at once, or stream with [`begin`](Self::begin), [`write`](Self::write) and
/// [`end`](Self::end). Dropping it before that sends nothing.
pub struct Exchange {
    /// `None` once hyper is done with the connection.
    connection: Option<Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>>,
    pipe: DuplexStream,
    request_body: mpsc::Receiver<Incoming>,
    response: Option<oneshot::Sender<hyper::Response<Channel<Bytes>>>>,
    response_body: Option<Sender<Bytes>>,
    reason: Option<ReasonPhrase>,
}

impl Exchange {
    /// Reads a request up to its body. `None` when the client has no more to ask.
    ///
    /// Method and target are taken exactly as they came. hyper would refuse a target that is no valid URI and
    /// drop a fragment, but a payload in a request from the sandbox is evidence. So hyper is shown a plain
    /// first line, with the request's own headers.
    pub fn read_head(stream: &mut impl BufRead) -> io::Result<Option<(Request, Exchange)>> {
        let mut bytes = Vec::new();
        loop {
            let earlier = bytes.len();
            match stream.fill_buf() {
                Ok([]) | Err(_) if earlier == 0 => return Ok(None),
                arrived => bytes.extend(arrived?.iter().take(MAX_HEAD_BYTES - earlier)),
            }
            if bytes.len() == earlier {
                return Err(io::Error::other("its head is cut short, or too long"));
            }
            let mut slots = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let mut head = httparse::Request::new(&mut slots);
            let httparse::Status::Complete(length) = head.parse(&bytes).map_err(io::Error::other)? else {
                stream.consume(bytes.len() - earlier);
                continue;
            };
            stream.consume(length.saturating_sub(earlier));
            let request = Request {
                method: head.method.unwrap_or_default().to_owned(),
                target: head.path.unwrap_or_default().to_owned(),
                headers: head.headers.iter().map(|it| headers::pair(it.name, it.value)).collect(),
                body: Vec::new(),
            };
            let method = if request.method == "HEAD" { "HEAD" } else { "POST" };
            let first_line = format!("{method} / HTTP/1.{}\r\n", head.version.unwrap_or_default());
            let rest = bytes[..length].trim_ascii_start().splitn(2, |byte| *byte == b'\n').last();
            let exchange = Self::new(&[first_line.as_bytes(), rest.unwrap_or_default()].concat());
            return Ok(Some((request, exchange)));
        }
    }

    /// For a response that ends the connection, such as one to a request that could not be read.
    pub fn for_last_response() -> Exchange {
        Self::new(b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n")
    }

    fn new(head: &[u8]) -> Exchange {
        let (mut pipe, hypers_end) = tokio::io::duplex(usize::MAX);
        poll_once(pipe.write_all(head));
        let (body_sender, request_body) = mpsc::channel();
        let (response, awaited) = oneshot::channel();
        let awaited = Cell::new(Some(awaited));
        let service = service_fn(move |request: hyper::Request<Incoming>| {
            let _ = body_sender.send(request.into_body());
            let awaited = awaited.take();
            async move { awaited.ok_or("a second request")?.await.map_err(|_| "no response") }
        });
        let connection = http1::Builder::new()
            .max_headers(MAX_HEADERS)
            .title_case_headers(true)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(hypers_end), service);
        Exchange {
            connection: Some(Box::pin(connection)),
            pipe,
            request_body,
            response: Some(response),
            response_body: None,
            reason: None,
        }
    }

    /// Reads the body, which may be `limit` bytes long, and leaves its first `kept` bytes in `into`. They are
    /// there even if the rest never comes. A body whose length could be read two ways is an error.
    pub fn read_body(
        &mut self,
        stream: &mut BufReader<impl Read + Write>,
        limit: usize,
        kept: usize,
        into: &mut Vec<u8>,
    ) -> io::Result<()> {
        self.advance()?;
        let mut body = self.request_body.try_recv().map_err(io::Error::other)?;
        let mut length = 0;
        loop {
            if body.size_hint().lower().saturating_add(length) > limit as u64 {
                return Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20)));
            }
            let mut next = poll_once(body.frame());
            if next.is_none() {
                // This may send `100 Continue`.
                self.flush(stream.get_mut())?;
                next = poll_once(body.frame());
            }
            match next {
                None => self.feed(stream, body.size_hint().exact())?,
                Some(None) => return Ok(()),
                Some(Some(frame)) => {
                    let data = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
                    into.extend_from_slice(&data[..data.len().min(kept.saturating_sub(into.len()))]);
                    length += data.len() as u64;
                }
            }
        }
    }

    /// Sets the words after the status, in place of the standard ones.
    pub fn set_reason(&mut self, reason: &'static str) {
        self.reason = ReasonPhrase::try_from(reason.as_bytes()).ok();
    }

    /// Sends the whole response in one write.
    pub fn respond(&mut self, stream: &mut impl Write, mut head: Head, body: &[u8]) -> io::Result<()> {
        head.headers.push(("content-length".to_owned(), body.len().to_string()));
        self.queue_head(head)?;
        self.queue_body(body)?;
        self.end(stream)
    }

    /// Sends the head of a response whose length is not known.
    pub fn begin(&mut self, stream: &mut impl Write, head: Head) -> io::Result<()> {
        self.queue_head(head)?;
        self.flush(stream)
    }

    /// Whether the response has begun and not ended.
    pub fn is_streaming(&self) -> bool {
        self.response_body.is_some()
    }

    pub fn write(&mut self, stream: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
        self.queue_body(bytes)?;
        self.flush(stream)
    }

    pub fn end(&mut self, stream: &mut impl Write) -> io::Result<()> {
        self.response_body = None;
        self.flush(stream)
    }

    /// Whether the response is complete, and the connection can take another request.
    pub fn leaves_connection_open(&self) -> bool {
        self.response.is_none() && !self.is_streaming() && self.connection.is_some()
    }

    fn queue_head(&mut self, head: Head) -> io::Result<()> {
        let mut response = hyper::Response::builder().status(head.status);
        for (name, value) in head.headers {
            // As text, a value could only be ASCII.
            response = response.header(name, value.into_bytes());
        }
        if let Some(reason) = self.reason.take() {
            response = response.extension(reason);
        }
        let (sender, body) = Channel::new(1);
        let response = response.body(body).map_err(io::Error::other)?;
        let awaited = self.response.take().ok_or_else(|| io::Error::other("the response has begun"))?;
        awaited.send(response).map_err(|_| ErrorKind::BrokenPipe)?;
        self.response_body = Some(sender);
        Ok(())
    }

    fn queue_body(&mut self, bytes: &[u8]) -> io::Result<()> {
        let sender = self.response_body.as_mut().ok_or(ErrorKind::BrokenPipe)?;
        sender.try_send(Frame::data(Bytes::copy_from_slice(bytes))).map_err(|_| ErrorKind::BrokenPipe.into())
    }

    /// Gives hyper more of the body, and nothing of the next request: a chunked body ends with a line.
    fn feed(&mut self, stream: &mut impl BufRead, bytes_left: Option<u64>) -> io::Result<()> {
        let arrived = stream.fill_buf()?;
        let count = match bytes_left {
            Some(left) => left.min(arrived.len() as u64) as usize,
            None => memchr::memchr(b'\n', arrived).map_or(arrived.len(), |at| at + 1),
        };
        if count == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        poll_once(self.pipe.write_all(&arrived[..count])).transpose()?;
        stream.consume(count);
        Ok(())
    }

    /// Lets hyper do all that it can with what it has.
    fn advance(&mut self) -> io::Result<()> {
        let Some(result) = self.connection.as_mut().and_then(poll_once) else { return Ok(()) };
        self.connection = None;
        result.map_err(io::Error::other)
    }

    /// Advances, and sends what hyper wrote.
    fn flush(&mut self, stream: &mut impl Write) -> io::Result<()> {
        self.advance()?;
        let mut bytes = Vec::new();
        poll_once(self.pipe.read_to_end(&mut bytes));
        let sent = stream.write_all(&bytes).and_then(|()| stream.flush());
        if sent.is_err() {
            self.connection = None;
            self.response_body = None;
        }
        sent
    }
}

/// The future's output, if it does not have to wait.
fn poll_once<F: Future>(future: F) -> Option<F::Output> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

#[cfg(test)]
mod tests;
