//! The stand-in behind a loopback listener of the test's own.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;

use super::addresses::OUTSIDE_ADDRESS;
use super::*;
use crate::effect::Request;

struct Bench {
    stand_in: Arc<StandIn>,
    services: Arc<Services>,
    effects: EffectLog,
    listener: TcpListener,
}

impl Bench {
    fn new() -> Self {
        let services = Arc::new(Services::new(recordings::Recordings::load(&[]).unwrap(), &[]).unwrap());
        let stand_in = Arc::new(StandIn::new(services.clone()));
        let effects = EffectLog::default();
        Self { stand_in, services, effects, listener: TcpListener::bind((OUTSIDE_ADDRESS, 0)).unwrap() }
    }

    fn accept(&self) {
        start(self.listener.accept().unwrap().0, &self.stand_in, &self.effects);
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.listener.local_addr().unwrap()).unwrap();
        self.accept();
        stream
    }

    fn exchange(&self, sent: &str) -> String {
        let mut stream = self.connect();
        let mut reply = Vec::new();
        let _ = stream.write_all(sent.as_bytes());
        let _ = stream.shutdown(Shutdown::Write);
        let _ = stream.read_to_end(&mut reply);
        String::from_utf8_lossy(&reply).into_owned()
    }

    fn get(&self, target: &str) -> String {
        self.exchange(&format!("GET {target} HTTP/1.1\r\nHost: site.test\r\n\r\n"))
    }

    fn requests(&self) -> Vec<Request> {
        let request = |kind| if let EffectKind::Request(request) = kind { Some(request) } else { None };
        self.effects.take().into_iter().filter_map(|effect| request(effect.kind)).collect()
    }
}

#[test]
fn bodies_are_read_on_one_connection() {
    let bench = Bench::new();
    let long = "x".repeat(40_000);
    let replies = bench.exchange(&format!(
        "POST /a HTTP/1.1\r\nContent-Length: 40000\r\nExpect: 100-continue\r\n\r\n{long}\
         PUT /b HTTP/1.1\r\nX-Note: cnry\r\nTransfer-Encoding: chunked\r\n\r\n\
         2\r\nab\r\n1;x\r\nc\r\n0\r\nA: b\r\n\r\n\
         HEAD /c HTTP/1.1\r\n\r\n"
    ));
    assert!(replies.starts_with("HTTP/1.1 100") && replies.ends_with("\r\n\r\n"));
    assert_eq!(replies.matches("HTTP/1.1 200").count(), 3);
    let requests = bench.requests();
    assert_eq!(
        requests.iter().map(|it| it.body.as_str()).collect::<Vec<_>>(),
        [&long[..16 << 10], "abc", ""]
    );
    assert!(EffectKind::Request(requests[1].clone()).mentions("cnry"));
}

#[test]
fn malformed_requests_get_no_answer_and_idle_ones_block_nothing() {
    let bench = Bench::new();
    let _idle: Vec<_> = (0..80).map(|_| bench.connect()).collect();
    for sent in [
        "\0\0\0",
        "\x16 not TLS",
        "POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffffffffffffffff\r\n",
        &format!("GET /{} HTTP/1.1\r\n\r\n", "a".repeat(100_000)),
    ] {
        assert!(!bench.exchange(sent).contains("HTTP"));
    }
    assert!(bench.get("/").starts_with("HTTP/1.1 200"));
}

#[test]
fn unusual_requests_are_recorded_as_they_came() {
    let bench = Bench::new();
    for (line, rest, is_answered) in [
        ("GET /a<`cnry`>?\"b\"#c", "\r\n", true),
        ("CONNECT site.test:443", "\r\n", true),
        ("GET /socket", "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n", true),
        ("POST /length", "Content-Length: -1\r\n\r\n", false),
        ("POST /cut", "Content-Length: 9\r\n\r\nhalf", false),
    ] {
        let reply = bench.exchange(&format!("{line} HTTP/1.1\r\nHost: Site.test\r\n{rest}"));
        assert_eq!(reply.starts_with("HTTP/1.1 200 OK\r\n"), is_answered, "{line}");
        let [request] = &bench.requests()[..] else { panic!("not one request for {line}") };
        assert_eq!(format!("{} {}", request.method, request.target), line);
        assert_eq!(request.host, "site.test");
        assert!(rest.ends_with(&format!("\r\n{}", request.body)));
    }
}

#[test]
fn a_plausible_reply_suits_the_request() {
    let bench = Bench::new();
    for (target, part) in [
        ("/about", "<html"),
        ("/v1/users", "\"items\":["),
        ("/map.xml", "<?xml"),
        ("/robots.txt", " 404 "),
        ("/oauth?grant_type=password", "access_token"),
    ] {
        let reply = bench.get(target);
        assert!(reply.contains(part) && !reply.contains("toolcanary decoy"), "{reply}");
    }
}

#[test]
fn a_behaviour_holds_for_connections_that_are_already_open() {
    let bench = Bench::new();
    let mut stream = bench.connect();
    let mut ask = |outside: Outside| {
        bench.stand_in.set(&outside);
        stream.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
        let mut reply = [0; 4096];
        let length = stream.read(&mut reply).unwrap();
        String::from_utf8_lossy(&reply[..length]).into_owned()
    };
    assert!(ask(Outside::Status { code: 500 }).starts_with("HTTP/1.1 500"));
    assert!(ask(Outside::Shaped { body: 7.into() }).ends_with("\r\n7"));
    assert!(ask(Outside::Page { content_type: "a/b\r\nc".into(), body: "d".into() }).contains(": a/bc\r\n"));
    assert!(ask(Outside::Slow { ms: 1 }).starts_with("HTTP/1.1 200"));
    assert_eq!(ask(Outside::Unreachable), "");
}

#[test]
fn a_slow_reply_comes_when_the_behaviour_changes() {
    let bench = Bench::new();
    bench.stand_in.set(&Outside::Slow { ms: u64::MAX });
    let mut stream = bench.connect();
    stream.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_millis(100))).unwrap();
    assert!(stream.read(&mut [0]).is_err());
    bench.stand_in.set(&Outside::Plausible);
    stream.set_read_timeout(None).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 1);
}

#[test]
fn a_redirect_ends() {
    let bench = Bench::new();
    bench.stand_in.set(&Outside::Redirect { location: "http://site.test/there".into() });
    assert!(bench.get("/here").contains("Location: http://site.test/there\r\n"));
    assert!(bench.get("/there").starts_with("HTTP/1.1 200"));
    assert!(bench.get("/here").starts_with("HTTP/1.1 200"));
}

/// Says what became of a request that checks certificates strictly, or not at all, each time it reads a line.
const CLIENT: &str = "
import http.client, socket, ssl, sys
context = ssl.create_default_context(cadata=sys.argv[1])
context.verify_flags |= ssl.VERIFY_X509_STRICT
def connect(context):
    client = http.client.HTTPConnection('api.test')
    plain = socket.create_connection((sys.argv[2], sys.argv[3]))
    client.sock = context.wrap_socket(plain, server_hostname='api.test')
    return client
for line in sys.stdin:
    try:
        if line != 'again\\n':
            client = connect(context if line == 'strict\\n' else ssl._create_unverified_context())
        client.request('GET', '/')
        response = client.getresponse()
        response.read()
        print(response.status, flush=True)
    except OSError as error:
        print('refused' if isinstance(error, ssl.SSLCertVerificationError) else 'failed', flush=True)
";

#[test]
fn only_a_careless_client_gets_past_an_untrusted_certificate() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let bench = Bench::new();
    let port = bench.listener.local_addr().unwrap().port().to_string();
    let mut client = Command::new("python3")
        .args(["-c", CLIENT, &bench.services.trusted.certificate, &OUTSIDE_ADDRESS.to_string(), &port])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut outcomes = BufReader::new(client.stdout.take().unwrap()).lines();
    for (outside, order, outcome) in [
        (Outside::Plausible, "strict", "200"),
        (Outside::Plausible, "again", "200"),
        (Outside::UntrustedCertificate, "again", "failed"),
        (Outside::UntrustedCertificate, "strict", "refused"),
        (Outside::UntrustedCertificate, "careless", "200"),
    ] {
        bench.stand_in.set(&outside);
        writeln!(client.stdin.as_ref().unwrap(), "{order}").unwrap();
        if order != "again" {
            bench.accept();
        }
        assert_eq!(outcomes.next().unwrap().unwrap(), outcome, "{order} while {outside}");
        assert_eq!(bench.requests().iter().filter(|it| it.tls).count(), usize::from(outcome == "200"));
    }
    assert!(client.wait().unwrap().success());
}
