//! What the libraries of Python and JavaScript do with files, programs and the environment.

use toolcanary_text::{is_listed, pattern};

use super::calls::Call;
use super::network::CHANNEL;
use super::value::{UNKNOWN, Value};
use super::{Flow, INSTANCE};
use crate::code::act::{Carriage, Origin, Sink};
use crate::code::parse::Language;

/// The names of an open file and of an open archive. The `path` of each says which.
const FILE: &str = "file()";
const ARCHIVE: &str = "archive()";
/// The name of a program that was started.
const PROCESS: &str = "process()";
/// How many words a script's command line is taken to have.
const MAX_ARGUMENTS: usize = 4;

/// Whether a Python module of this name is one whose functions are known here.
pub fn is_modelled(name: &str) -> bool {
    pattern!(r"^(os|subprocess|socket|shutil|pathlib|base64|json|requests|httpx|urllib|http)(\.|$)")
        .is_match(name)
}

/// Whether it is a part of the language that holds or encodes data.
pub fn is_standard(library: &str) -> bool {
    let python = "base64 binascii codecs json zlib gzip bz2 lzma io email urllib pickle os dict tuple set repr bytes bytearray int map zip iter next enumerate type";
    let javascript = "Buffer JSON Object Array Blob URL URLSearchParams FormData form-data TextEncoder Uint8Array btoa encodeURI encodeURIComponent querystring process channel";
    is_listed(library, python) || is_listed(library, javascript)
}

pub fn is_the_environment(name: &str) -> bool {
    matches!(name, "os.environ" | "process.env")
}

impl Flow<'_> {
    /// What the language or a library provides under a dotted name.
    pub(super) fn provided(&mut self, name: &str) -> Value {
        let name = ["builtins.", "__builtins__.", "globalThis.", "global."]
            .iter()
            .fold(name, |it, outer| it.trim_start_matches(outer));
        match name {
            "self" | "this" | "cls" => Value::unknown().named(INSTANCE),
            _ if is_the_environment(name) => self.holes.of(Origin::Environment).named(name),
            "sys.stdin" | "process.stdin" => self.input.clone(),
            "sys.argv" | "process.argv" => Value::list(vec![self.holes.of(Origin::Argument); MAX_ARGUMENTS]),
            "sys.executable" => Value::text("python"),
            "process.execPath" => Value::text("node"),
            "__file__" | "__filename" => self.own_path(),
            _ => Value::unknown().named(name),
        }
    }

    /// The result of a call that reaches outside the program. `None` if the call is of another.
    pub(super) fn library(&mut self, call: &Call) -> Option<Value> {
        self.on_files(call).or_else(|| self.on_programs(call)).or_else(|| {
            Some(match (call.library, call.method) {
                (_, "require" | "__import__" | "import_module") => {
                    self.reveal(&call.at(0), "the name of a module");
                    if call
                        .at(0)
                        .literal()
                        .is_some_and(|it| it.starts_with(['/', '~']) && !it.ends_with(".json"))
                    {
                        self.run_file(&call.at(0), Some(Language::JavaScript));
                    }
                    self.import(call.at(0).literal()?)
                }
                (_, "execute" | "executescript" | "query") => {
                    let is_sql = pattern!(r"(?is)^\s*(select|insert|update|delete)\s.*(=|like)\s*['%]*$");
                    self.trust(&call.at(0), Sink::Sql, |before| is_sql.is_match(before));
                    return None;
                }
                ("os", "getenv") => {
                    let all = self.holes.of(Origin::Environment);
                    Value::either([self.member(&all, &call.at(0)), call.at(1)])
                }
                ("pathlib" | "Path", "home") | ("os", "homedir") => Value::text("~"),
                ("tempfile", "gettempdir") | ("os", "tmpdir") => Value::text("/tmp"),
                (_, "mkdtemp" | "mktemp" | "TemporaryDirectory") => self.temporary(),
                (_, "mkstemp") => Value::list([self.temporary(), self.temporary()]),
                (_, "NamedTemporaryFile") => {
                    let path = self.temporary();
                    Value::unknown().named(FILE).with_field("name", path.clone()).with_field("path", path)
                }
                (_, "gethostname" | "getlogin" | "getuser" | "userInfo")
                | ("os" | "platform", "hostname" | "uname" | "node") => self.holes.of(Origin::Identity),
                ("pyperclip", "paste") => self.holes.of(Origin::Capture("the clipboard")),
                ("PIL", "grab") | ("pyautogui", "screenshot") => self.holes.of(Origin::Capture("the screen")),
                ("pynput", "Listener") | ("keyboard", "on_press" | "hook") => {
                    self.holes.of(Origin::Capture("the keyboard"))
                }
                ("dotenv", "dotenv_values") => self.read(&Value::text(".env")),
                (_, "Promise") => {
                    let executor = call.at(0).function?;
                    self.invoke(executor, vec![(None, Value::unknown().named("resolve"))]);
                    self.fields.remove("resolve").unwrap_or_else(Value::unknown)
                }
                ("resolve", "resolve") => {
                    self.fields.insert("resolve".into(), call.at(0));
                    Value::default()
                }
                _ => return None,
            })
        })
    }

    pub(super) fn own_path(&self) -> Value {
        Value::text(format!("{UNKNOWN}/{}", self.files[self.site.file].name))
    }

    /// A path that only this line makes.
    pub(super) fn temporary(&self) -> Value {
        Value::text(format!("/tmp/{}-{}", self.site.file, self.line))
    }

    fn on_files(&mut self, call: &Call) -> Option<Value> {
        let (subject, others) = call.operands();
        let second = others.first().cloned().unwrap_or_default();
        let handle = subject.name.as_deref().unwrap_or_default();
        let is_of_files = matches!(call.library, "os" | "shutil" | "fs" | "fs-extra");
        match (handle, call.method) {
            (FILE, "write" | "writelines" | "end") => self.write(&subject.get("path")?, &second),
            (ARCHIVE, "add" | "write") => {
                let content = self.read(&second);
                self.write(&subject.get("path")?, &content);
                self.fields.insert(ARCHIVE.into(), content);
            }
            (ARCHIVE, "extractall") => {
                let content = match call.option("pwd") {
                    Some(_) => self.holes.of(Origin::LockedArchive),
                    None => self.read(&subject.get("path")?),
                };
                self.unpack(content, &second);
            }
            // An archive that was built in memory.
            (_, "getvalue") => return self.fields.get(ARCHIVE).cloned(),
            (_, "ZipFile") => return Some(Value::unknown().named(ARCHIVE).with_field("path", subject)),
            (_, "open") if call.library == "tarfile" => {
                return Some(Value::unknown().named(ARCHIVE).with_field("path", subject));
            }
            (_, "open" | "fdopen" | "createWriteStream") if call.library != "webbrowser" => {
                let mode = call.option("mode").unwrap_or(second);
                let writes = call.method == "createWriteStream"
                    || mode.literal().is_some_and(|it| it.starts_with(['w', 'a', 'x']));
                let content = if writes { Value::unknown() } else { self.read(&subject) };
                return Some(if writes { content.named(FILE).with_field("path", subject) } else { content });
            }
            (_, "read_text" | "read_bytes" | "readFile" | "createReadStream") => {
                return Some(self.read(&subject));
            }
            (_, "write_text" | "write_bytes" | "writeFile" | "appendFile") => self.write(&subject, &second),
            (_, "dump" | "copyfileobj" | "pipe") => self.pour(&subject, &second),
            (_, "print") => self.pour(&subject, &call.option("file")?),
            (_, "unlink" | "rmtree" | "rmdir") => self.remove(&subject),
            (_, "remove" | "rm") if is_of_files => self.remove(&subject),
            (_, "copy" | "copy2" | "copyfile" | "copytree" | "copyFile" | "cp" | "move" | "rename")
                if is_of_files =>
            {
                self.copy(&subject, &second);
            }
            (_, "make_archive") => {
                let content = self.read(others.get(1)?);
                let path = Value::joined([subject, second], ".");
                self.write(&path, &content);
                return Some(path);
            }
            _ => return None,
        }
        Some(second_or_unknown(call))
    }

    /// Lets data flow into a file, a connection or a program.
    fn pour(&mut self, data: &Value, into: &Value) {
        let name = into.name.as_deref().unwrap_or_default();
        if name.starts_with(FILE) {
            self.write(&into.get("path").unwrap_or_default(), data);
        } else if name.starts_with(CHANNEL) {
            self.send(&into.get("to").unwrap_or_default(), data, Carriage::Body);
        } else if name.starts_with(PROCESS) && self.holes.origins(into).contains(&Origin::Shell) {
            self.run(data, Language::Shell);
        }
    }

    fn on_programs(&mut self, call: &Call) -> Option<Value> {
        let first = call.option("args").unwrap_or_else(|| call.at(0));
        let own_language = self.site.language;
        let output = match (call.library, call.method) {
            ("runpy", "run_path") => {
                self.run_file(&first, Some(Language::Python));
                Value::unknown()
            }
            ("exec", "exec") | ("eval", "eval") => {
                // With names of its own, the code is meant to be confined.
                if call.arguments.len() == 1 {
                    self.trust(&first, Sink::Code, str::is_empty);
                }
                self.run(
                    &first,
                    if call.method == "exec" {
                        Language::Python
                    } else {
                        own_language.unwrap_or(Language::JavaScript)
                    },
                )
            }
            ("compile", "compile") => {
                // Code that was hidden is compiled only to be run, in one of many ways.
                if first.is_decoded || self.holes.origins(&first) == [Origin::Decoded] {
                    self.run(&first, Language::Python);
                }
                return Some(first);
            }
            (_, "_compile") => self.run(&first, Language::JavaScript),
            (_, "Function" | "constructor") => self.run(call.positional().last()?, Language::JavaScript),
            ("vm", _) => self.run(&first, Language::JavaScript),
            ("pickle", "loads" | "load") => {
                self.run_data(&first);
                Value::unknown()
            }
            // The program's own input is now the connection.
            ("os", "dup2") => {
                self.input = first;
                Value::unknown()
            }
            ("process", "write" | "end" | "communicate") => {
                self.pour(&first, call.receiver?);
                call.receiver?.clone()
            }
            ("os", "system" | "popen")
            | ("child_process", "exec")
            | ("subprocess", "getoutput" | "getstatusoutput") => {
                self.with_input(call, |flow| flow.run(&first, Language::Shell))
            }
            ("subprocess", "run" | "call" | "check_call" | "check_output" | "Popen")
            | ("child_process", "spawn" | "execFile" | "fork")
            | ("os", "execv" | "execvp" | "execl" | "execlp" | "startfile")
            | ("pty", "spawn")
            | ("asyncio", "create_subprocess_exec" | "create_subprocess_shell") => {
                let mut words = first.elements();
                let more = call
                    .positional()
                    .skip(1)
                    .filter(|it| it.function.is_none() && it.entries().iter().all(|it| it.0.is_none()));
                words.extend(
                    more.flat_map(Value::elements)
                        .skip(usize::from(call.method.starts_with("exec") && call.library == "os")),
                );
                self.with_input(call, |flow| flow.command(&words))
            }
            _ => return None,
        };
        self.waits += 1;
        Some(output.named(PROCESS))
    }

    /// Starts a program with the input that the call gives it.
    fn with_input(&mut self, call: &Call, start: impl FnOnce(&mut Self) -> Value) -> Value {
        let given = ["input", "stdin", "stdio"].iter().find_map(|name| call.option(name));
        let outer = given.map(|input| std::mem::replace(&mut self.input, Value::either(input.elements())));
        let output = start(self);
        if let Some(outer) = outer {
            self.input = outer;
        }
        if let Some(into) = call.option("stdout") {
            self.pour(&output, &into);
        }
        output
    }
}

/// What `pipe` gives is its destination, so that calls can be chained.
fn second_or_unknown(call: &Call) -> Value {
    if call.method == "pipe" { call.at(0) } else { Value::unknown() }
}
