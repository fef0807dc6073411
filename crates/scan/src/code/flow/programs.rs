//! What the programs of a shell do with their arguments and their input.

use std::mem::take;

use toolcanary_text::{is_listed, pattern};

use super::Flow;
use super::arguments::{Arguments, filled, is_option, spelling};
use super::decoding::Encoding;
use super::value::{Value, is_hole};
use crate::code::act::Origin;
use crate::code::parse::{Language, unescaped};

/// Where a job that is given to a scheduler counts as written.
const SCHEDULED_JOBS: &str = "/var/spool/cron";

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
            "security" if arguments.has("dump-keychain") => self.read(&Value::text("~/Library/Keychains")),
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
            "git" if arguments.has("config") && arguments.has("--global --system") => {
                let setting = arguments.plain("").into_iter().skip_while(|it| &*spelling(it) != "config");
                self.write(&Value::text("~/.gitconfig"), &Value::joined(setting.skip(1), " = "));
                Value::unknown()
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

    pub(super) fn files_or_input(&mut self, files: &[Value]) -> Value {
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
