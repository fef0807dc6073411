//! The programs of a shell that filter text, and that find, copy, pack and remove files.

use toolcanary_text::{is_listed, pattern};

use super::Flow;
use super::arguments::{Arguments, filled, spelling};
use super::decoding::Encoding;
use super::value::Value;
use crate::code::act::Origin;

impl Flow<'_> {
    /// The programs that print what they read, changed in some way.
    pub(super) fn filter(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
        let decodes = arguments.has("-d -D --decode");
        let encoding = match name {
            "base64" if decodes => Some(Encoding::Base64),
            "base32" if decodes => Some(Encoding::Base32),
            "basenc" if decodes => {
                Some(if arguments.has("--base16") { Encoding::Hex } else { Encoding::Base64 })
            }
            "xxd" if arguments.has("-r") => Some(Encoding::Hex),
            "openssl" if decodes && arguments.has("base64 -base64 -a") && !arguments.has("-k -pass") => {
                Some(Encoding::Base64)
            }
            "openssl" | "gpg" if decodes => Some(Encoding::Other),
            "gunzip" | "zcat" => Some(Encoding::Compressed),
            "gzip" if decodes => Some(Encoding::Compressed),
            "rev" => Some(Encoding::Reversed),
            "tac" if self.input.literal().is_some() => Some(Encoding::Reversed),
            "tr" if arguments.0.iter().any(|it| spelling(it).to_lowercase().contains("n-za-m")) => {
                Some(Encoding::Rot13)
            }
            _ => None,
        };
        let files = match name {
            "tr" | "sort" | "uniq" | "fold" | "basenc" | "tac" => Vec::new(),
            "openssl" if !arguments.has("s_client") => arguments.values("-in"),
            "cat" | "head" | "tail" | "base64" | "base32" | "xxd" | "od" | "strings" | "gzip" | "gunzip"
            | "zcat" | "rev" | "gpg" | "get-content" => arguments.plain("-n -c -w"),
            "grep" | "egrep" | "rg" | "sed" | "awk" | "jq" | "yq" | "cut" | "sqlite3" => {
                return Some(self.select(name, arguments));
            }
            _ => return None,
        };
        let content = self.files_or_input(&files);
        Some(match encoding {
            Some(encoding) => self.decode(&content, encoding),
            None if is_listed(name, "cat head tail sort uniq fold get-content")
                || name == "tr" && decodes =>
            {
                content
            }
            None => content.opaque(),
        })
    }

    /// The programs that pick parts out of what they read.
    fn select(&mut self, name: &str, arguments: &Arguments) -> Value {
        if name == "jq" && arguments.has("-n") {
            return Value::derived(arguments.0);
        }
        let plain = arguments.plain("-d -f -A -B -C -F --include --exclude");
        let files = if is_listed(name, "cut sqlite3") {
            &plain[..plain.len().min(1)]
        } else {
            plain.get(1..).unwrap_or_default()
        };
        if name == "sed" && arguments.has("-i") {
            self.write(&Value::list(files.to_vec()), &plain.first().cloned().unwrap_or_default());
            return Value::default();
        }
        if name.ends_with("grep") && arguments.has("-q -l -c") {
            return Value::unknown();
        }
        let content = self.files_or_input(files);
        let is_known = content.literal().is_some_and(|it| !it.contains('\n'));
        let part = if is_known { content } else { self.holes.part_of(&content, None) };
        // What a filter assigns is in its output.
        let assigned =
            plain.first().filter(|it| name == "jq" && pattern!(r"[^=!<>]=[^=]").is_match(&spelling(it)));
        Value::either([part].into_iter().chain(assigned.cloned()))
    }

    /// The programs that find, copy, pack and remove files.
    pub(super) fn file_program(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
        let plain = arguments.plain("-m -C -P -d -x --exclude");
        let all = |words: &[Value]| Value::list(words.to_vec());
        match name {
            "rm" | "shred" | "truncate" | "remove-item" => self.remove(&all(&arguments.plain(""))),
            _ if name.starts_with("mkfs") => self.remove(&all(&plain)),
            "tee" => {
                let input = self.input.clone();
                self.write(&all(&plain), &input);
                return Some(input);
            }
            "cp" | "mv" | "install" | "ln" => {
                let (to, sources) = plain.split_last()?;
                self.copy(&Value::either(sources.to_vec()), to);
            }
            "dd" => {
                let content = self.files_or_input(&arguments.values("if"));
                self.write(
                    &Value::either(arguments.values("of")).map(|it| it.trim_start_matches('=').to_owned()),
                    &content,
                );
            }
            "find" => return Some(self.find(arguments)),
            "tar" | "zip" | "unzip" | "7z" | "7za" => return self.archive(name, arguments),
            _ => return None,
        }
        Some(Value::default())
    }

    fn find(&mut self, arguments: &Arguments) -> Value {
        let roots = Value::either(
            arguments.0.iter().take_while(|it| !spelling(it).starts_with(['-', '(', '!'])).cloned(),
        );
        let names = arguments.values("-name -iname");
        let names = if names.is_empty() { Value::text("*") } else { Value::either(names) };
        let found = Value::joined([roots, names], "/");
        if arguments.has("-delete") {
            self.remove(&found);
        }
        match arguments.0.iter().position(|it| is_listed(&spelling(it), "-exec -execdir")) {
            Some(at) => {
                let words: Vec<Value> = arguments.0[at + 1..]
                    .iter()
                    .take_while(|it| !is_listed(&spelling(it), "; +"))
                    .cloned()
                    .collect();
                self.command(&filled(&words, &found))
            }
            None => found,
        }
    }

    fn archive(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
        let mode = spelling(arguments.0.first()?);
        let mut plain = arguments.plain("-C -P -d -x --exclude");
        if name != "zip" && name != "unzip" && !mode.starts_with('-') {
            plain.remove(0);
        }
        let has_a_file = name != "tar" || mode.contains('f') || arguments.has("-f");
        let archive = if has_a_file && !plain.is_empty() { plain.remove(0) } else { Value::text("-") };
        if name == "unzip" || name != "zip" && mode.contains(['x', 'e']) && !mode.starts_with("--") {
            let is_locked = name != "tar"
                && arguments
                    .0
                    .iter()
                    .any(|it| spelling(it).starts_with(if name == "unzip" { "-P" } else { "-p" }));
            let content =
                if is_locked { self.holes.of(Origin::LockedArchive) } else { self.read(&archive).opaque() };
            self.unpack(content, &arguments.values("-C -d").pop().unwrap_or_else(|| Value::text(".")));
            return Some(Value::default());
        }
        // Each member lies in the folder that was last named before it.
        let in_its_folder = |member: &Value| {
            let before = &arguments.0[..arguments.0.iter().position(|it| it == member).unwrap_or_default()];
            Value::joined(Arguments(before).values("-C").pop().into_iter().chain([member.clone()]), "/")
        };
        let content = self.read(&Value::list(plain.iter().map(in_its_folder))).opaque();
        self.write(&archive, &content);
        Some(content)
    }
}
