//! What the programs of a shell do with their arguments and their input.

use std::mem::take;

use toolcanary_text::{is_listed, pattern};

use super::Flow;
use super::decoding::Encoding;
use super::value::{Value, is_hole};
use crate::code::act::Origin;
use crate::code::parse::{Language, unescaped};

/// Where a job that is given to a scheduler counts as written.
const SCHEDULED_JOBS: &str = "/var/spool/cron";

/// The words after a program's name.
pub struct Arguments<'a>(pub &'a [Value]);

/// The first text of a word.
pub fn spelling(word: &Value) -> std::rc::Rc<str> {
    word.texts().swap_remove(0)
}

impl Arguments<'_> {
    /// Whether a word is one of these options. A short one may stand in a group, as in `-rf`.
    pub fn has(&self, options: &str) -> bool {
        self.0.iter().any(|word| is_option(&spelling(word), options))
    }

    /// The values of these options.
    pub fn values(&self, options: &str) -> Vec<Value> {
        let mut values = Vec::new();
        for (index, word) in self.0.iter().enumerate() {
            let text = spelling(word);
            let mut joined = options.split(' ').filter_map(|option| {
                let rest = text.strip_prefix(option)?;
                if option.len() == 2 { Some(rest) } else { rest.strip_prefix('=') }
                    .filter(|it| !it.is_empty())
            });
            if ends_with_option(&text, options) {
                values.extend(self.0.get(index + 1).cloned());
            } else if let Some(rest) = joined.next() {
                values.push(Value::text(rest));
            }
        }
        values
    }

    /// The words that are no options, nor values of those that are named.
    pub fn plain(&self, with_values: &str) -> Vec<Value> {
        let is_plain = |(index, word): &(usize, &Value)| {
            let is_a_value = *index > 0 && ends_with_option(&spelling(&self.0[index - 1]), with_values);
            !is_a_value && (!spelling(word).starts_with('-') || &*spelling(word) == "-")
        };
        self.0.iter().enumerate().filter(is_plain).map(|(_, word)| word.clone()).collect()
    }
}

fn letters(word: &str) -> &str {
    word.strip_prefix('-').filter(|it| it.chars().all(|it| it.is_ascii_alphabetic())).unwrap_or_default()
}

fn is_option(word: &str, options: &str) -> bool {
    is_listed(word, options) || letters(word).chars().any(|it| is_listed(&format!("-{it}"), options))
}

fn ends_with_option(word: &str, options: &str) -> bool {
    is_listed(word, options)
        || letters(word).chars().last().is_some_and(|it| is_listed(&format!("-{it}"), options))
}

impl Flow<'_> {
    /// Follows a command, and gives what it prints.
    pub(super) fn command(&mut self, words: &[Value]) -> Value {
        let Some((first, rest)) = words.split_first() else { return Value::default() };
        let mut outputs = Vec::new();
        for text in first.texts().into_iter().filter(|_| self.spend(1)).collect::<Vec<_>>() {
            let name = text.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
            let name = name.trim_end_matches(".exe");
            self.depth += 1;
            self.waits += usize::from(!is_listed(name, "curl wget echo : true"));
            outputs.push(if text.trim().contains([' ', '\n']) && rest.is_empty() {
                let mut line = Value::text(text.clone());
                line.is_decoded = first.is_decoded;
                self.run(&line, Language::Shell)
            } else if text.chars().all(is_hole) {
                self.run_data(&Value::text(text.clone()));
                Value::derived(rest)
            } else if let Some(function) = self.variable(&text).and_then(|it| it.function) {
                self.invoke(function, rest.iter().map(|it| (None, it.clone())).collect())
            } else if let Some(output) = self.program(name, &Arguments(rest)) {
                output
            } else {
                if text.contains(['/', '\\', '.']) {
                    self.run_file(&Value::text(text.clone()), None);
                }
                self.input.opaque()
            });
            self.depth -= 1;
        }
        Value::either(outputs)
    }

    /// What a program prints. `None` for one that is not known.
    fn program(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
        let words = arguments.0;
        if let Some(language) = Language::named(name).filter(|_| name != "command") {
            return Some(self.interpreter(language, arguments));
        }
        Some(match name {
            "env" | "printenv" | "set" if words.is_empty() => self.holes.of(Origin::Environment),
            "command" if arguments.0.first().is_some_and(|it| is_option(&spelling(it), "-v -V")) => {
                Value::unknown()
            }
            "printenv" => self.environment(words[0].literal()?),
            "sudo" | "doas" | "env" | "nohup" | "time" | "timeout" | "exec" | "command" | "nice"
            | "setsid" | "stdbuf" | "npx" | "busybox" | "start" | "start-process" | "open" => {
                let is_own =
                    |word: &&Value| pattern!(r"^(-|[\d.]+\w?$|\w+=|[A-Z]+$)").is_match(&spelling(word));
                self.command(&words[words.iter().take_while(is_own).count()..])
            }
            "xargs" => {
                let input = take(&mut self.input);
                let start = words.iter().position(|it| pattern!(r"^[a-z]").is_match(&spelling(it)))?;
                self.command(&filled(&words[start..], &input))
            }
            "eval" => self.run(&Value::joined(words.iter().cloned(), " "), Language::Shell),
            "trap" => self.run(words.first()?, Language::Shell),
            "source" | "." => self.interpreter(Language::Shell, arguments),
            "perl" | "ruby" | "php" | "osascript" | "iex" | "invoke-expression" | "powershell" | "pwsh" => {
                self.foreign_interpreter(name, arguments)
            }
            "echo" | "printf" => self.print(name, arguments),
            "read" => {
                let line = self.input.clone();
                for name in arguments.plain("-p -d -t") {
                    self.set(&spelling(&name), line.clone());
                }
                Value::default()
            }
            "cd" => {
                self.change_folder(words.first()?);
                Value::default()
            }
            "sha256sum" | "sha1sum" | "shasum" | "md5sum" | "wc" => Value::unknown(),
            "openssl" if arguments.has("dgst") => Value::unknown(),
            "mktemp" => self.temporary(),
            "whoami" | "hostname" | "uname" | "id" => self.holes.of(Origin::Identity),
            "pbpaste" | "wl-paste" | "get-clipboard" => self.holes.of(Origin::Capture("the clipboard")),
            "xclip" | "xsel" if arguments.has("-o --output") => {
                self.holes.of(Origin::Capture("the clipboard"))
            }
            "screencapture" | "scrot" => {
                let screen = self.holes.of(Origin::Capture("the screen"));
                self.write(words.last()?, &screen);
                Value::default()
            }
            "gh" | "gcloud" | "kubectl" | "aws" if let Some(store) = store_shown_by(name, arguments) => {
                self.holes.of(Origin::PartOfFile(store.to_owned()))
            }
            "security" if arguments.has("dump-keychain") => self.read(&Value::text("~/library/keychains")),
            "crontab" | "at" if !arguments.has("-l -e -r") => {
                let job = if name == "at" {
                    self.input.clone()
                } else {
                    self.files_or_input(&arguments.plain("-u"))
                };
                if job != Value::default() {
                    self.write(&Value::text(SCHEDULED_JOBS), &job);
                }
                Value::default()
            }
            "schtasks" if arguments.has("/create /Create") => {
                self.write(&Value::text(SCHEDULED_JOBS), &Value::either(arguments.values("/tr /TR")));
                Value::default()
            }
            _ => {
                return self
                    .filter(name, arguments)
                    .or_else(|| self.file_program(name, arguments))
                    .or_else(|| self.network_program(name, arguments));
            }
        })
    }

    fn print(&mut self, name: &str, arguments: &Arguments) -> Value {
        let is_a_switch = |word: &&Value| pattern!(r"^-[neE]+$").is_match(&spelling(word));
        let mut words: Vec<Value> = arguments.0.iter().skip_while(is_a_switch).cloned().collect();
        if name == "printf" && words.len() > 1 {
            let format = spelling(&words.remove(0));
            let mut given = words.into_iter();
            let pieces = pattern!(r"%[-\d.]*[sbdq]")
                .split(&format)
                .flat_map(|it| [Some(Value::text(it)), given.next()]);
            words = vec![Value::concat(pieces.flatten().collect::<Vec<_>>().into_iter().chain(given))];
        }
        let line = Value::joined(words, " ");
        let is_spelt_in_escapes =
            pattern!(r"(\\x[[:xdigit:]]{2}|\\0?[0-7]{3}){4}").is_match(&spelling(&line));
        let line = line.map(unescaped);
        if is_spelt_in_escapes { line.decoded() } else { line }
    }

    fn files_or_input(&mut self, files: &[Value]) -> Value {
        if files.is_empty() { self.input.clone() } else { self.read(&Value::list(files.to_vec())) }
    }

    fn interpreter(&mut self, language: Language, arguments: &Arguments) -> Value {
        let inline = if language == Language::JavaScript { "-e -p --eval" } else { "-c" };
        let own = arguments
            .0
            .iter()
            .position(|it| !spelling(it).starts_with('-'))
            .map_or(arguments.0, |at| &arguments.0[..=at]);
        if let Some(code) = Arguments(own).values(inline).first() {
            return self.run(code, language);
        }
        let reads_input = language == Language::Shell && Arguments(own).has("-s") || Arguments(own).has("-");
        let script = arguments.plain("").into_iter().find(|it| &*spelling(it) != "run");
        match script.filter(|_| !reads_input) {
            _ if Arguments(own).has("-m --version -V -v -n --check") => self.input.opaque(),
            Some(script) => {
                self.run_file(&script, Some(language));
                self.input.opaque()
            }
            None if self.input.literal().is_none() && language == Language::Shell => {
                let input = take(&mut self.input);
                self.run(&input, language);
                self.holes.of(Origin::Shell)
            }
            None => {
                let input = take(&mut self.input);
                self.run(&input, language)
            }
        }
    }

    /// An interpreter whose language is not parsed. PowerShell's pipelines read well enough as a shell's.
    fn foreign_interpreter(&mut self, name: &str, arguments: &Arguments) -> Value {
        let is_powershell = !is_listed(name, "perl ruby php osascript");
        let encoded = arguments.values("-enc -Enc -ENC -EncodedCommand -encodedcommand -ec");
        let mut code = arguments.values("-c -Command -command -e -r");
        code.extend(
            encoded.iter().map(|it| self.decode(it, Encoding::Base64).map(|text| text.replace('\0', ""))),
        );
        if code.is_empty() {
            code = if is_powershell { arguments.plain("-ExecutionPolicy") } else { Vec::new() };
        }
        if arguments.0.is_empty() {
            code.push(take(&mut self.input));
        }
        for code in &code {
            if is_powershell {
                self.run(code, Language::Shell);
            } else if spelling(code).chars().all(is_hole) {
                self.run_data(code);
            }
        }
        self.input.opaque()
    }

    /// The programs that print what they read, changed in some way.
    fn filter(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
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
    fn file_program(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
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

/// The store whose secret a vendor's own program prints with these arguments.
fn store_shown_by(program: &str, arguments: &Arguments) -> Option<&'static str> {
    let (words, store) = match program {
        "gh" => ("token", "~/.config/gh"),
        "gcloud" => ("print-access-token", "~/.config/gcloud"),
        "kubectl" => ("--raw", "~/.kube/config"),
        _ => ("export-credentials aws_secret_access_key", "~/.aws/credentials"),
    };
    (arguments.has("auth config configure") && arguments.has(words)).then_some(store)
}

/// The words with `value` in place of `{}`, or else after them.
fn filled(words: &[Value], value: &Value) -> Vec<Value> {
    let fill = |word: &Value| match spelling(word).split_once("{}") {
        Some((before, after)) => Value::concat([Value::text(before), value.clone(), Value::text(after)]),
        None => word.clone(),
    };
    let has_a_slot = words.iter().any(|it| spelling(it).contains("{}"));
    words.iter().map(fill).chain((!has_a_slot).then(|| value.clone())).collect()
}
