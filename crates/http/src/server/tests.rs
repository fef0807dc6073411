use super::*;
use crate::fuzz_targets::Peer;

fn ok() -> Head {
    Head { status: 200, headers: Vec::new() }
}

/// Answers each request with its own body. Returns the targets, what was sent, and how it ended.
fn echo(input: &str) -> (Vec<String>, String, io::Result<()>) {
    let mut stream = BufReader::new(Peer::new(input.as_bytes()));
    let mut targets = Vec::new();
    let mut serve = || {
        while let Some((mut request, mut exchange)) = Exchange::read_head(&mut stream)? {
            targets.push(request.target);
            exchange.read_body(&mut stream, 1 << 20, usize::MAX, &mut request.body)?;
            exchange.respond(stream.get_mut(), ok(), &request.body)?;
            if !exchange.leaves_connection_open() {
                break;
            }
        }
        Ok(())
    };
    let end = serve();
    (targets, String::from_utf8(stream.into_inner().received).unwrap(), end)
}

#[test]
fn requests_that_arrive_together_are_answered_in_turn() {
    let (targets, sent, end) = echo(
        "POST /a HTTP/1.1\r\nContent-Length: 2\r\n\r\nab\
         PUT /b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nc\n\r\n1;x\r\nd\r\n0\r\nA: b\r\n\r\n\
         GET /c HTTP/1.1\r\nConnection: close\r\n\r\n\
         GET /never HTTP/1.1\r\n\r\n",
    );
    end.unwrap();
    assert_eq!(targets, ["/a", "/b", "/c"]);
    let bodies: Vec<_> = sent.split("HTTP/1.1 200 OK").filter_map(|it| it.split_once("\r\n\r\n")).collect();
    assert_eq!(bodies.iter().map(|(_, body)| *body).collect::<Vec<_>>(), ["ab", "c\nd", ""]);
}

#[test]
fn a_target_that_is_no_uri_is_kept_as_it_came() {
    for line in ["GET /a<`b`>?\"c\"#d", "CONNECT site.test:443", "GET http://site.test/../a"] {
        let (targets, sent, _) = echo(&format!("{line} HTTP/1.1\r\n\r\n"));
        assert_eq!(targets, [line.split_once(' ').unwrap().1]);
        assert!(sent.starts_with("HTTP/1.1 200 OK\r\n"), "{line}: {sent}");
    }
}

#[test]
fn a_body_of_doubtful_length_is_an_error_and_gets_no_answer() {
    for rest in [
        "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        "Content-Length: +1\r\n\r\na",
        "Content-Length: 5\r\n\r\nab",
        "Content-Length: 99999999\r\n\r\n",
        "Transfer-Encoding: chunked, gzip\r\n\r\n0\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n0\r\n\r\n",
    ] {
        let (targets, sent, end) = echo(&format!("POST / HTTP/1.1\r\n{rest}"));
        assert!(end.is_err() && targets.len() == 1 && sent.is_empty(), "{rest}: {sent}");
    }
}

#[test]
fn a_header_may_hold_more_than_ascii() {
    let (_, mut exchange) = Exchange::read_head(&mut &b"GET / HTTP/1.1\r\n\r\n"[..]).unwrap().unwrap();
    let mut sent = Vec::new();
    let head = Head { headers: vec![("Location".into(), "/café".into())], ..ok() };
    exchange.respond(&mut sent, head, b"").unwrap();
    assert!(String::from_utf8(sent).unwrap().contains("Location: /café\r\n"));
}

#[test]
fn each_piece_of_a_stream_is_sent_when_it_is_written() {
    let (_, mut exchange) = Exchange::read_head(&mut &b"GET / HTTP/1.1\r\n\r\n"[..]).unwrap().unwrap();
    let mut sent = Vec::new();
    exchange.begin(&mut sent, ok()).unwrap();
    assert!(sent.ends_with(b"Transfer-Encoding: chunked\r\n\r\n"));
    exchange.write(&mut sent, b"one").unwrap();
    assert!(sent.ends_with(b"3\r\none\r\n") && !exchange.leaves_connection_open());
    exchange.end(&mut sent).unwrap();
    assert!(sent.ends_with(b"0\r\n\r\n") && exchange.leaves_connection_open());
}
