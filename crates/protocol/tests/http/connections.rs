//! Keeping connections open, and what becomes of a request on one that the server closes.

use std::io::BufReader;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use toolcanary_http::{Error, HttpOptions, HttpRelay};

use crate::mock::{Mock, Request, Wire};

/// Answers this many requests on each connection, and closes it on reading one more.
fn answering(count: usize) -> Mock {
    Mock::new(move |_, wire: &mut Wire| {
        for _ in 0..count {
            wire.write("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
            Request::read(&mut BufReader::new(&mut wire.0));
        }
    })
}

fn post(relay: &HttpRelay, body: Vec<u8>) -> Result<(u16, Vec<u8>), Error> {
    let request =
        toolcanary_http::Request { method: "POST".into(), target: "/".into(), body, ..Default::default() };
    let mut stream = relay.send(&request, &|| false)?;
    Ok((stream.head().status, stream.read_to_end(100, &|| false)?))
}

#[test]
fn a_server_that_closes_without_saying_so_is_asked_again() {
    let mock = answering(1);
    let relay = HttpRelay::new(&mock.url(), HttpOptions::default()).unwrap();
    for _ in 0..3 {
        assert_eq!(post(&relay, Vec::new()), Ok((200, b"ok".to_vec())));
    }
}

#[test]
fn a_server_that_keeps_connections_is_never_asked_twice() {
    let mock = answering(2);
    let port = mock.port;
    let connections = Arc::new(AtomicUsize::new(0));
    let counter = connections.clone();
    let dial = move |_: &str, _| {
        counter.fetch_add(1, Ordering::SeqCst);
        TcpStream::connect(("127.0.0.1", port))
    };
    let options = HttpOptions { headers: Vec::new(), dial: Some(Arc::new(dial)) };
    let relay = HttpRelay::new(&mock.url(), options).unwrap();
    // A connection that has been idle for a second is not used again, so this may take more than three.
    let failure = (0..100).find_map(|_| post(&relay, Vec::new()).err());
    assert_eq!(failure, Some(Error::Dropped));
    assert_eq!(connections.load(Ordering::SeqCst), mock.requests().len());
}

#[test]
fn an_answer_counts_even_if_the_request_was_not_read() {
    let refuse = |mut stream: TcpStream| {
        Wire(&mut stream).respond(413, "", "no");
        stream.shutdown(std::net::Shutdown::Both).unwrap();
        std::io::empty()
    };
    let mock = Mock::behind(move |stream| stream.peek(&mut [0]).map(|_| refuse(stream)).unwrap(), |_, _| {});
    let relay = HttpRelay::new(&mock.url(), HttpOptions::default()).unwrap();
    assert_eq!(post(&relay, vec![b'x'; 20 << 20]), Ok((413, b"no".to_vec())));
}

#[test]
fn one_relay_serves_many_threads_while_one_of_them_waits() {
    let mock = Mock::new(|request, wire| match request.body.as_i64() {
        Some(_) => wire.respond(200, "", "ok"),
        None => wire.stall(),
    });
    let relay = HttpRelay::new(&mock.url(), HttpOptions::default()).unwrap();
    let answered = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let result = post(&relay, b"7".to_vec());
                answered.fetch_add(1, Ordering::SeqCst);
                assert_eq!(result, Ok((200, b"ok".to_vec())));
            });
        }
        let request =
            toolcanary_http::Request { method: "GET".into(), target: "/".into(), ..Default::default() };
        assert_eq!(relay.send(&request, &|| answered.load(Ordering::SeqCst) == 8).err(), Some(Error::GaveUp));
    });
}
