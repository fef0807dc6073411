//! The functions of Python and JavaScript that only work on texts, paths and collections.

use toolcanary_text::pattern;

use super::Flow;
use super::calls::Call;
use super::decoding::Encoding;
use super::value::{UNKNOWN, Value};
use crate::code::act::Origin;

/// A longer text is not cut into its pieces.
const MAX_SPLIT_BYTES: usize = 1000;
const MAX_PLAIN_BYTES: usize = 2;

pub fn folder_of(path: &str) -> &str {
    path.trim_end_matches('/').rsplit_once('/').map_or("\u{f0000}", |(folder, _)| folder)
}

impl Flow<'_> {
    /// The result of such a function. `None` if the call is of another.
    pub(super) fn fold(&mut self, call: &Call) -> Option<Value> {
        let (subject, others) = call.operands();
        let all = || [subject.clone()].into_iter().chain(others.clone());
        if let Some(encoding) = decoder(call, others.first()) {
            let pieces: Vec<Value> = all().flat_map(|it| it.elements()).collect();
            let pieces = match encoding {
                Encoding::Code => pieces,
                Encoding::Other => vec![Value::derived(&pieces)],
                _ => vec![subject],
            };
            let mut plain = Value::concat(pieces.iter().map(|it| self.decode(it, encoding)));
            // One character by its number, such as a line's end, hides nothing.
            plain.is_decoded &= plain.texts().iter().map(|it| it.len()).sum::<usize>() > MAX_PLAIN_BYTES;
            return Some(plain);
        }
        Some(match (call.library, call.method) {
            ("os" | "path", "join" | "resolve") | (_, "/" | "joinpath" | "Path" | "PurePath") => {
                Value::joined(all().flat_map(|it| it.elements()), "/")
            }
            ("shlex", "join") => Value::joined(subject.elements(), " "),
            (_, "join") => {
                let other = others.first().cloned().unwrap_or_else(|| Value::text(","));
                let (list, separator) =
                    if subject.is_collection() { (subject, other) } else { (other, subject) };
                Value::joined(list.elements(), separator.literal().unwrap_or(" "))
            }
            (_, "dirname") => subject.map(|path| folder_of(path).to_owned()),
            (_, "glob" | "rglob" | "iglob") => Value::joined(all().filter(|it| it.function.is_none()), "/"),
            (_, "iterdir" | "scandir") => subject.map(|folder| format!("{folder}/*")),
            (_, "listdir" | "readdir") => Value::list([Value::text("*")]),
            ("os", "walk") => {
                let names = Value::list([Value::text("*")]);
                Value::list([Value::list([subject, names.clone(), names])])
            }
            (_, "format" | "%") => {
                let slot = pattern!(r"\{\w*\}|%[sdr]");
                let given = others.iter().flat_map(Value::elements);
                let mut given =
                    given.chain(call.arguments.iter().filter(|it| it.0.is_some()).map(|it| it.1.clone()));
                let template = subject.texts().first()?.clone();
                let pieces = slot.split(&template).flat_map(|it| [Some(Value::text(it)), given.next()]);
                Value::concat(pieces.flatten().collect::<Vec<_>>().into_iter().chain(given))
            }
            (_, "replace" | "replaceAll") => {
                match (others.first()?.literal(), others.get(1)?.texts().first()) {
                    (Some(old), Some(new)) if !old.is_empty() && new.len() <= MAX_SPLIT_BYTES => {
                        subject.map(|text| text.replacen(old, new, MAX_SPLIT_BYTES))
                    }
                    _ => subject,
                }
            }
            (_, "substr") => {
                let [start, length] = [0, 1].map(|at| others.get(at)?.literal()?.parse::<usize>().ok());
                let part = subject.literal().and_then(|text| text.get(start?..start?.checked_add(length?)?));
                part.map_or_else(|| subject.opaque(), Value::text)
            }
            (_, "split") => self.split(&subject, others.first().and_then(Value::literal)),
            (_, "reverse" | "reversed") if matches!(subject.entries(), [(_, only)] if only.literal().is_some()) => {
                Value::list([self.decode(&subject.entries()[0].1, Encoding::Reversed)])
            }
            (_, "reverse" | "reversed") if subject.is_collection() => {
                Value::list(subject.elements().into_iter().rev())
            }
            (_, "reverse" | "reversed") if subject.literal().is_some() => {
                self.decode(&subject, Encoding::Reversed)
            }
            (_, "get" | "pop") if call.receiver.is_some() => {
                Value::either([self.member(call.receiver?, &call.at(0)), call.at(1)])
            }
            ("json" | "JSON" | "yaml", "dumps" | "stringify") => {
                Value::text(subject.all_texts().join(" ")).map(str::to_owned)
            }
            ("json" | "JSON", "loads" | "load" | "parse") => parsed(&subject).unwrap_or(subject),
            (_, "items" | "entries") if subject.is_collection() => {
                let pair = |(key, value): &super::value::Entry| {
                    Value::list([key.clone().map_or_else(Value::unknown, Value::text), value.clone()])
                };
                Value::list(subject.entries().iter().map(pair))
            }
            (_, "keys") if self.holes.origins(&subject) == [Origin::Environment] => {
                self.holes.of(Origin::VariableNames)
            }
            ("re", _) => self.holes.part_of(&Value::derived(call.positional()), None),
            (_, "match" | "partition" | "search" | "splitlines" | "readlines" | "readline") => {
                self.holes.part_of(&Value::derived(&all().collect::<Vec<_>>()), None)
            }
            (
                _,
                "str" | "String" | "strip" | "rstrip" | "lstrip" | "trim" | "encode" | "decode" | "toString"
                | "from" | "resolve" | "absolute" | "expanduser" | "expandvars" | "abspath" | "realpath"
                | "normpath" | "read" | "text" | "json" | "copy" | "list" | "sorted" | "values" | "dedent"
                | "quote" | "promisify",
            ) => subject,
            // These tell something about the data, and hold none of it.
            (
                _,
                "len" | "bool" | "int" | "exists" | "is_file" | "is_dir" | "isfile" | "isdir" | "stat"
                | "startswith" | "startsWith" | "endswith" | "endsWith" | "includes" | "hexdigest" | "digest"
                | "sign" | "print" | "log",
            ) => Value::unknown(),
            _ => return None,
        })
    }

    fn split(&mut self, subject: &Value, separator: Option<&str>) -> Value {
        let texts = subject.texts();
        let is_known = |text: &str| text.len() <= MAX_SPLIT_BYTES && !text.starts_with(super::value::is_hole);
        let [text] = &texts[..] else { return self.holes.part_of(subject, None) };
        if !is_known(text) {
            return self.holes.part_of(subject, None);
        }
        let pieces: Vec<String> = match separator {
            None => shlex::split(text).unwrap_or_else(|| vec![UNKNOWN.into()]),
            Some(separator) => text.split(separator).map(str::to_owned).collect(),
        };
        Value::list(pieces.into_iter().map(|piece| subject.map(|_| piece.clone())))
    }

    /// The receiver after a method that adds to it. `None` if the call is of another.
    pub(super) fn grown(&mut self, call: &Call) -> Option<Value> {
        let receiver = call.receiver?.clone();
        match call.method {
            "extend" | "update" => Some(Value::either([receiver, call.at(0)])),
            method
                if pattern!(r"^(append|push|add|attach|insert|unshift|set)($|_|[A-Z])").is_match(method) =>
            {
                Some(receiver.with_entries(call.positional().map(|it| (None, it.clone()))))
            }
            "connect" | "connect_ex" if super::network::is_of_sockets(call) => Some(self.connect(call)),

            _ => None,
        }
        .filter(|_| call.is_on_data())
    }
}

/// The encoding that a call undoes. `named` is the argument that may name it.
fn decoder(call: &Call, named: Option<&Value>) -> Option<Encoding> {
    let takes_numbers = || call.at(0).is_collection();
    Some(match call.method {
        "b64decode" | "urlsafe_b64decode" | "standard_b64decode" | "decodebytes" | "a2b_base64" | "atob" => {
            Encoding::Base64
        }
        "b32decode" => Encoding::Base32,
        "fromhex" | "unhexlify" | "a2b_hex" | "b16decode" => Encoding::Hex,
        "unquote" | "decodeURIComponent" | "unescape" if call.at(0).literal().is_some() => Encoding::Percent,
        "decompress" | "gunzip" | "inflate" | "inflateRaw" | "unzip" | "brotliDecompress" => {
            Encoding::Compressed
        }
        "chr" | "fromCharCode" | "fromCodePoint" => Encoding::Code,
        "bytes" | "bytearray" | "from" if takes_numbers() && call.library != "Array" => Encoding::Code,
        "b85decode" | "a85decode" | "decrypt" | "^" => Encoding::Other,
        "to_bytes"
            if call.receiver?.literal().is_some_and(|digits| digits.len() > u64::MAX.ilog10() as usize) =>
        {
            Encoding::Other
        }
        "from" | "decode" => Encoding::named(named?.literal()?)?,
        "encode" => Encoding::named(named?.literal()?).filter(|it| *it == Encoding::Rot13)?,
        _ => return None,
    })
}

/// The value of a JSON text that the skill holds.
pub fn parsed(text: &Value) -> Option<Value> {
    fn value_of(json: &serde_json::Value) -> Value {
        match json {
            serde_json::Value::String(text) => Value::text(text.as_str()),
            serde_json::Value::Array(items) => Value::list(items.iter().map(value_of)),
            serde_json::Value::Object(fields) => Value::default()
                .with_entries(fields.iter().map(|(key, it)| (Some(key.as_str().into()), value_of(it)))),
            other => Value::text(other.to_string()),
        }
    }
    Some(value_of(&serde_json::from_str(text.literal()?).ok()?))
}
