use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::Reader;
use crate::limits::{MAX_MESSAGE_BYTES, MAX_MESSAGE_DEPTH, MAX_MESSAGE_VALUES, MAX_STRAY_BYTES};
use crate::message::Message;
use crate::transport::Incoming;

const REPLY: &str = r#"{"jsonrpc":"2.0","id":1,"result":"a \"}\\"}"#;

fn response(result: Value) -> Incoming {
    Incoming::Message(Message::Response { id: json!(1), outcome: Ok(result) })
}

fn reply() -> Incoming {
    response(json!("a \"}\\"))
}

fn read_chunks<'a>(chunks: impl IntoIterator<Item = &'a [u8]>, limit: usize) -> (Vec<Incoming>, String) {
    let mut reader = Reader::new(limit);
    let mut found: Vec<_> = chunks.into_iter().flat_map(|chunk| reader.feed(chunk)).collect();
    found.extend(reader.finish());
    (found, reader.stray_output().to_owned())
}

fn read(stream: impl AsRef<[u8]>) -> (Vec<Incoming>, String) {
    read_chunks([stream.as_ref()], MAX_MESSAGE_BYTES)
}

fn read_result(result: impl AsRef<[u8]>) -> Vec<Incoming> {
    read([br#"{"jsonrpc":"2.0","id":1,"result":"#, result.as_ref(), b"}\n"].concat()).0
}

#[test]
fn bom_crlf_and_blank_lines_change_nothing() {
    assert_eq!(read(format!("\u{feff}{REPLY}\r\n\r\n {REPLY}")), (vec![reply(), reply()], String::new()));
}

#[test]
fn log_lines_are_stray_even_when_they_are_json() {
    let logs = "Ready\n[INFO] up\n[1,2]\n{\"id\":1,\"level\":30,\"error\":\"x\"}\n\
        {\"method\":\"GET\"}\n{\"id\":1}\n";
    assert_eq!(read(format!("{logs}{REPLY}\n")), (vec![reply()], logs.to_owned()));
}

#[test]
fn messages_are_freed_from_glued_text() {
    for text in ["Starting...", "say \"hi {", "{\"level\":30}", "[INFO]", "\u{1b}[0m"] {
        let expected = (vec![reply(), reply()], format!("{text}\n"));
        assert_eq!(read(format!("{text}{REPLY}{REPLY}\n")), expected);
        assert_eq!(read(format!("{REPLY}{REPLY}{text}\n")), expected);
    }
}

#[test]
fn a_batch_is_its_messages() {
    assert_eq!(read(format!("[{REPLY},7,{REPLY}]\n")).0, [reply(), reply()]);
}

#[test]
fn a_response_may_lack_the_version_or_have_a_null_error() {
    assert_eq!(read(r#"{"id":1,"result":5,"error":null}"#).0, [response(json!(5))]);
}

#[test]
fn broken_text_is_read_lossily() {
    assert_eq!(read_result(b"\"a\xffb\""), [response(json!("a\u{fffd}b"))]);
    assert_eq!(
        read_result(r#""\udc80 \ud83d\ude00 \ud83d\u0041 \\ud800 \ud800""#),
        [response(json!("\u{fffd} \u{1f600} \u{fffd}A \\ud800 \u{fffd}"))]
    );
    assert_eq!(read_result("\"a\tb C:\\é \\u12\""), [response(json!("a\tb C:\\é \\u12"))]);
}

#[test]
fn numbers_that_are_not_finite_are_mended_outside_strings() {
    assert_eq!(
        read_result(r#"[NaN, Infinity, -Infinity, 1e999, "NaN", 1.5]"#),
        [response(json!([null, f64::MAX, f64::MIN, f64::MAX, "NaN", 1.5]))]
    );
}

#[test]
fn deep_nesting_is_cut_and_its_neighbours_kept() {
    let deep = format!("[{}1{},2]", r#"{"a":"#.repeat(50_000), "}".repeat(50_000));
    let cut = (3..MAX_MESSAGE_DEPTH).fold(json!({}), |inner, _| json!({"a": inner}));
    assert_eq!(read_result(deep), [response(json!([cut, 2]))]);
}

#[test]
fn an_over_long_line_is_reported_once_before_it_ends() {
    let mut reader = Reader::new(REPLY.len());
    assert_eq!(reader.feed(format!("{REPLY} ").as_bytes()), [Incoming::TooLarge]);
    assert_eq!(reader.feed(&[b'x'; 500]), []);
    assert_eq!(reader.feed(format!("{REPLY}\n{REPLY}\n").as_bytes()), [reply()]);
}

#[test]
fn too_many_values_are_refused_but_commas_in_text_are_not() {
    let many = "0,".repeat(MAX_MESSAGE_VALUES);
    assert_eq!(read_result(format!("[{many}0]")), [Incoming::TooManyValues]);
    assert!(read_result(format!("\"{many}\"")) == [response(json!(many))]);
}

#[test]
fn only_the_end_of_stray_output_is_kept() {
    let (_, stray) = read("ééé\n".repeat(10_000) + "last");
    assert!(stray.len() <= MAX_STRAY_BYTES && stray.ends_with("ééé\nlast\n"));
}

fn streams() -> impl Strategy<Value = Vec<u8>> {
    let mut fragments: Vec<_> =
        r#"{ } [ ] " \ , : \ud83d \ude00 \u é NaN -1e999 "jsonrpc""#.split(' ').collect();
    fragments.extend(["\n", "\r\n", "\u{feff}", REPLY, r#"{"jsonrpc":"2.0","id":1,"result":"#]);
    let piece = prop_oneof![
        8 => prop::sample::select(fragments).prop_map(|fragment| fragment.as_bytes().to_vec()),
        1 => prop::collection::vec(any::<u8>(), 0..4),
    ];
    prop::collection::vec(piece, 0..60).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_stream_reads_the_same_in_any_chunks(
        stream in streams(), size in 1..40_usize, limit in 20..400_usize
    ) {
        prop_assert_eq!(read_chunks(stream.chunks(size), limit), read_chunks([&stream[..]], limit));
    }

    #[test]
    fn no_noise_hides_the_message_glued_after_it(noise in streams()) {
        let (found, _) = read([&noise[..], REPLY.as_bytes()].concat());
        prop_assert_eq!(found.last(), Some(&reply()));
    }

    #[test]
    fn mending_leaves_sound_text_alone(text in ".*") {
        prop_assert_eq!(read_result(format!("[NaN,{}]", json!(text))), [response(json!([null, text]))]);
    }
}
