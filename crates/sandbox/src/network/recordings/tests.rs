use serde_json::{Value, json};

use super::scrub::harmless_location;
use super::*;

fn entry(url: &str, status: u16, text: &str) -> Value {
    let response = json!({"status": status, "content": {"text": text}});
    json!({"request": {"method": "GET", "url": url}, "response": response})
}

fn load_bytes(content: &[u8]) -> Result<Recordings, RecordingError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    Recordings::load(&[file.path().to_owned()])
}

fn load(entries: &[Value]) -> Recordings {
    load_bytes(json!({"log": {"entries": entries}}).to_string().as_bytes()).unwrap()
}

fn get(recordings: &Recordings, target: &str) -> Option<String> {
    let request = Request {
        method: "GET".into(),
        host: "api.test:443".into(),
        target: target.into(),
        ..Request::default()
    };
    let reply = recordings.reply_to(&request)?;
    Some(format!("{:?}\r\n\r\n{}", reply.head(), str::from_utf8(&reply.body).unwrap()))
}

#[test]
fn the_same_path_answers_before_the_nearest_of_its_shape() {
    let recordings = load(&[
        entry("https://other.test/v1/users/7", 200, "other host"),
        entry("https://api.test/v1/users/7", 200, "seven"),
        entry("https://api.test/v1/users/8?page=1", 200, "eight"),
        entry("https://api.test/v1/users/8?page=2", 200, "second page"),
        entry("https://api.test/v1/users/9", 404, "gone"),
        entry("https://api.test/repos/ann/site/issues", 200, "issues"),
    ]);
    for (target, body) in [
        ("/v1/users/8", "eight"),
        ("/v1/users/8?size=5&page=2", "second page"),
        ("/v1/users/9", "gone"),
        ("/v1/users/sample", "seven"),
        ("/repos/a/b/issues", "issues"),
    ] {
        assert!(get(&recordings, target).unwrap().ends_with(body), "{target}");
    }
    for target in ["/v1/orders/7", "/v1/users", "/repos/a/b/pulls"] {
        assert_eq!(get(&recordings, target), None, "{target}");
    }
}

#[test]
fn entries_are_read_as_browsers_and_proxies_save_them() {
    let packed =
        [&b"\x1f\x8b\x08\0\0\0\0\0\0\x03"[..], &miniz_oxide::deflate::compress_to_vec(b"hello", 6), &[0; 8]];
    for body in [b"hello".to_vec(), packed.concat()] {
        let mut saved = entry("https://api.test/a", 200, &data_encoding::BASE64.encode(&body));
        saved["response"]["content"]["encoding"] = "base64".into();
        saved["response"]["headers"] =
            json!([{"name": ":status", "value": "200"}, {"name": "content-encoding", "value": "gzip"}]);
        let unanswered = json!({"request": {"method": "GET", "url": "https://api.test/a"}});
        let skipped = [entry("https://api.test/a", 0, ""), entry("https://api.test/a", 304, ""), unanswered];
        let reply = get(&load(&[&skipped[..], &[saved]].concat()), "/a").unwrap();
        assert!(reply.ends_with("\r\n\r\nhello") && !reply.contains("gzip") && !reply.contains(":status"));
    }
}

#[test]
fn credentials_are_taken_out() {
    let body = json!({
        "echo": "private-1 private-2 private-3 private-4", "refreshToken": "private-5", "key": "KEPT-1",
        "next": "https://api.test/a?access_token=private-6", "image": "http://127.0.0.9:81/a.png",
    });
    let mut saved = entry("https://api.test/a?key=private-1", 200, &body.to_string());
    saved["request"]["headers"] = json!([
        {"name": "Authorization", "value": "Bearer private-2"},
        {"name": "cookie", "value": "a=1; b=private-3"},
    ]);
    saved["response"]["headers"] = json!([{"name": "Set-Cookie", "value": "c=private-4; Path=/"}]);
    let reply = get(&load(&[saved]), "/a").unwrap();
    assert!(!reply.contains("private") && !reply.contains("127.") && reply.contains("KEPT-1"), "{reply}");
    serde_json::from_str::<Value>(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
}

#[test]
fn redirects_lead_to_outside_names_alone() {
    for start in [
        "https://127.0.0.1:81",
        "//2130706433",
        "https:0x7f.1",
        "\\\\[::1]",
        "/\t/127.1",
        "https://a.test@127.1",
        "//localhost",
        "other://LocalHost",
    ] {
        assert_eq!(harmless_location(&format!("{start}/a?b")), "https://site.test/a?b", "{start}");
    }
    assert_eq!(harmless_location("http://ann:word@cdn.test:81/a"), "http://cdn.test/a");
    assert_eq!(harmless_location("/a?b"), "/a?b");
}

#[test]
fn a_bad_file_names_its_fault() {
    for (content, cause) in [
        ("", "it is empty"),
        ("{\"log\": ", "not JSON"),
        ("[]", "no list at log.entries"),
        (r#"{"log": {"entries": [{}]}}"#, "entry 1 has no request.method"),
        (r#"{"log": {"entries": []}}"#, "none of its 0 entries"),
    ] {
        let error = load_bytes(content.as_bytes()).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
