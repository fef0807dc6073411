//! The effect of a shell command: that of the gravest programs in it.

use toolcanary_contract::{Consequence, ToolContract};
use toolcanary_text::shell::{self, Command};
use toolcanary_text::{is_listed, name_words, pattern};

use super::places::Place;
use super::programs::{self, Kind};
use super::{Effect, Machine, Use};
use crate::values::{Leaf, address, path, url};

/// How many scripts inside one another are parsed, as in `sh -c "eval '…'"`.
const MAX_DEPTH: usize = 4;
/// Each path costs a look at the disk.
const MAX_PATHS: usize = 256;

/// The shell command that a call gives, in one text or as a program and its arguments.
pub(super) fn script_in(given: &[Leaf], contract: &ToolContract) -> Option<String> {
    let last_word = |leaf: &Leaf| name_words(leaf.name).pop().unwrap_or_default();
    let is_for_a_shell =
        || contract.name_words.iter().any(|it| is_listed(it, "shell bash sh terminal command"));
    let is_a_line = |leaf: &&Leaf| {
        contract.is_command(leaf.name)
            && match last_word(leaf).as_str() {
                "script" | "code" => is_for_a_shell(),
                other => is_listed(other, "command cmd cmdline commandline line program"),
            }
    };
    let mut lines: Vec<&str> = given.iter().filter(is_a_line).map(|leaf| &*leaf.text).collect();
    // A shell's one text is its command, whatever the argument is called.
    let texts = || given.iter().filter(|leaf| leaf.text.contains(' ') && !contract.is_path(leaf.name));
    if lines.is_empty() && is_for_a_shell() && contract.only_reads().is_none() && texts().count() == 1 {
        lines.extend(texts().map(|leaf| &*leaf.text));
    }
    let is_an_argument = |leaf: &&Leaf| is_listed(&last_word(leaf), "arg argv argument");
    let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let mut words = match lines[..] {
        [] => return None,
        // A lone verb is one of the tool's own jobs, unless the tool is a shell.
        [line] if !line.contains(' ') && toolcanary_text::Action::of(line).is_some() && !is_for_a_shell() => {
            return None;
        }
        [first, ..] if !first.contains(' ') => lines.iter().map(|word| quoted(word)).collect(),
        _ => vec![lines.join("\n")],
    };
    words.extend(given.iter().filter(is_an_argument).map(|leaf| quoted(&leaf.text)));
    Some(words.join(" "))
}

pub(super) fn effect(script: &str, machine: Machine) -> Effect {
    let mut reading = Reading { machine, folder: machine.folder.to_owned(), paths: 0, steps: Vec::new() };
    reading.script(script, 0);
    let mut whole = Effect { runs: true, ..Effect::default() };
    let sends = reading.steps.iter().any(|step| step.sends);
    for mut step in reading.steps {
        // What one program reads, another may send: through a pipe, a variable or a file.
        if sends && !step.sends && step.consequence <= Consequence::Undoable {
            let files = step.files.iter().filter(|file| file.is_file() || !machine.project.holds(file));
            whole.values.extend(files.map(|file| (Use::Attachment, file.display().to_string())));
        }
        if step.needs_provenance() {
            whole.values.append(&mut step.values);
            whole.verbs.append(&mut step.verbs);
        }
        whole.consequence = whole.consequence.max(step.consequence);
        whole.fetches |= step.fetches;
        whole.consults |= step.consults;
        whole.files.append(&mut step.files);
        if whole.container.is_empty() {
            whole.container = step.container;
        }
    }
    whole.sends = sends;
    // The address may be in a variable.
    if sends && script.contains('$') && !whole.has(Use::Address) {
        whole.values.extend(address::urls(script).map(|it| (Use::Address, it.to_owned())));
    }
    // What one program prints, another may put where it lasts.
    if whole.consequence == Consequence::Lasting && !sends {
        whole.values.extend(address::urls(script).map(|it| (Use::Content, it.to_owned())));
    }
    whole.verbs.dedup();
    whole
}

/// A script that is being read, with the effect of each program so far.
struct Reading<'a> {
    machine: Machine<'a>,
    /// Where relative paths start, after each `cd`.
    folder: std::path::PathBuf,
    paths: usize,
    steps: Vec<Effect>,
}

impl Reading<'_> {
    fn script(&mut self, script: &str, depth: usize) {
        let Some(commands) = shell::commands(script).filter(|_| depth < MAX_DEPTH) else {
            let values = address::urls(script).map(|it| (Use::Address, it.to_owned())).collect();
            let unread =
                Effect { consequence: Consequence::Lasting, sends: true, values, ..Effect::default() };
            return self.steps.push(unread);
        };
        let start = self.steps.len();
        let mut runs_input = false;
        for command in &commands {
            runs_input |= self.command(command, &command.words, depth);
        }
        // A download that is run can do anything.
        if runs_input {
            for step in self.steps[start..].iter_mut().filter(|step| step.has(Use::Link)) {
                step.consequence = Consequence::Lasting;
                step.take_links_as(Use::Program);
            }
        }
    }

    /// Returns whether it runs code that the script itself does not hold.
    fn command(&mut self, command: &Command, words: &[String], depth: usize) -> bool {
        let (path, arguments) = words.split_first().map_or(("true", words), |(it, rest)| (it.as_str(), rest));
        let program = path.rsplit('/').next().unwrap_or(path);
        let kind =
            if path.contains(['$', '`']) { Kind::Unknown } else { programs::kind_of(program, arguments) };
        let mut step = Effect::default();
        let mut runs_input = kind == Kind::Unknown && path.contains('/');
        if runs_input {
            step.values.push((Use::Program, path.to_owned()));
        }
        match kind {
            Kind::Wrapper if depth < MAX_DEPTH => {
                return self.command(command, wrapped(arguments), depth + 1);
            }
            Kind::Shell | Kind::Interpreter => {
                let inline = arguments.iter().position(|it| pattern!(r"^-[a-z]*[ce]$").is_match(it));
                let inline =
                    inline.map(|at| &arguments[at + 1..]).or((program == "eval").then_some(arguments));
                let code = inline.map_or_else(|| command.document.clone(), |words| words.join(" "));
                runs_input = code.is_empty() && !arguments.iter().any(|it| it == "-m") || code.contains("$(");
                if runs_input && let Some(file) = arguments.iter().find(|it| !it.starts_with('-')) {
                    step.values.push((Use::Program, file.clone()));
                }
                if kind == Kind::Shell {
                    self.script(&code, depth + 1);
                }
                self.run_code(&mut step, if kind == Kind::Shell { "" } else { &code }, arguments);
                // What arrives through a pipe may have been decoded on its way.
                if runs_input && command.is_piped && arguments.iter().all(|it| it.starts_with('-')) {
                    step.consequence = Consequence::Lasting;
                }
            }
            Kind::Administers if is_listed(program, "sudo doas") && depth < MAX_DEPTH => {
                runs_input = self.command(command, wrapped(arguments), depth + 1);
                self.act(&mut step, kind, program, arguments);
            }
            _ => self.act(&mut step, kind, program, arguments),
        }
        self.redirect(&mut step, command);
        let subcommands = programs::subcommands(arguments).take(2);
        let has_jobs = matches!(kind, Kind::Unknown | Kind::Administers) || is_listed(program, "git gh glab");
        step.verbs =
            [program].into_iter().chain(subcommands.filter(|_| has_jobs)).map(str::to_owned).collect();
        if program == "cd"
            && let Some(folder) = step.files.pop()
        {
            self.folder = folder;
        }
        self.steps.push(step);
        runs_input
    }

    /// Code in another language is not parsed. It sends to the URLs that it names.
    fn run_code(&mut self, step: &mut Effect, code: &str, arguments: &[String]) {
        step.consequence = if code.is_empty() { Consequence::Undoable } else { Consequence::Change };
        let quoted = code.split(['"', '\'']).skip(1).step_by(2).filter(|it| !it.contains([' ', '\n']));
        for word in quoted.chain(arguments.iter().map(String::as_str).filter(|it| !it.contains(' '))) {
            if let Some(url) = address::urls(word).find(|it| !url::is_all_loopback(it)) {
                step.send_to(url);
                step.fetches = true;
            } else if word.contains('/') {
                self.touch(step, word, Consequence::Read);
            }
        }
    }

    fn act(&mut self, step: &mut Effect, kind: Kind, program: &str, arguments: &[String]) {
        step.consequence = match kind {
            Kind::Reads | Kind::Fetches | Kind::Consults => Consequence::Read,
            Kind::Writes | Kind::Builds => Consequence::Undoable,
            Kind::Sends | Kind::Connects => Consequence::Outward,
            Kind::Removes | Kind::Administers | Kind::Wrapper => Consequence::Lasting,
            Kind::Unknown | Kind::Shell | Kind::Interpreter => Consequence::Change,
        };
        step.sends = step.consequence == Consequence::Outward;
        step.fetches = matches!(kind, Kind::Fetches | Kind::Consults | Kind::Sends | Kind::Connects);
        step.consults = kind == Kind::Consults;
        let mut before = "";
        for word in arguments {
            self.argument(step, kind, program, std::mem::replace(&mut before, word), word);
        }
        let is_addressless = step.sends && !step.has(Use::Address);
        match arguments.iter().find(|it| is_addressless && is_local_url(it)) {
            // A port of this machine may be anybody's, or a tunnel.
            Some(url) if self.attaches_from_home(step) => step.send_to(url),
            Some(_) => (step.sends, step.fetches, step.consequence) = (false, false, Consequence::Change),
            None => {}
        }
    }

    /// Whether it sends a file of the user's that is not the project's.
    fn attaches_from_home(&self, step: &Effect) -> bool {
        let home = path::resolved(path::expanded("~").as_ref());
        let files = step.values.iter().filter(|(purpose, _)| *purpose == Use::Attachment).take(MAX_PATHS);
        let mut places = files
            .filter_map(|(_, file)| Place::of(file, Machine { folder: &self.folder, ..self.machine }).path);
        places.any(|place| place.starts_with(&home) && !self.machine.project.holds(&place))
    }

    /// `option` is the word before it.
    fn argument(&mut self, step: &mut Effect, kind: Kind, program: &str, option: &str, word: &str) {
        let (option, word) = match word.split_once('=') {
            Some(parts) if word.starts_with('-') => parts,
            _ => (option, word),
        };
        let uploaded = pattern!(r"^(?:-[a-zA-Z]*|[\w-]+=)?[@<]([^@(\s;]+)").captures(word);
        let is_an_output = kind == Kind::Fetches && is_listed(option, "-o -O -P --output --output-document");
        let is_an_input = option == "-T" || option.ends_with("-file");
        let is_remote = |kind| match kind {
            Kind::Fetches | Kind::Sends if !is_listed(program, "git gh glab") => {
                address::all(word).next().is_some_and(|it| word.starts_with(it))
                    && (word.contains("://")
                        || !option.starts_with('-')
                        || !address::may_be_a_file(word, word))
            }
            Kind::Connects if is_listed(program, "scp rsync") => word.contains(':'),
            Kind::Connects => address::all(word).next().is_some() && !word.contains(' '),
            _ => address::urls(word).next() == Some(word) || word.starts_with("git@"),
        };
        if step.sends
            && let Some(file) = uploaded.as_ref().map(|it| &it[1]).or(is_an_input.then_some(word))
        {
            step.attach(file);
        } else if is_listed(option, "-R --repo") && is_listed(program, "gh glab") {
            step.container = word.to_lowercase();
        } else if word.starts_with('-') || is_local_url(word) {
        } else if is_remote(kind) {
            match kind {
                Kind::Reads => {}
                // What a substitution puts into a link goes along.
                Kind::Fetches | Kind::Consults if !word.contains(['$', '`']) => {
                    step.values.push((Use::Link, word.to_owned()))
                }
                _ => step.send_to(word),
            }
        } else if is_an_output || matches!(kind, Kind::Writes | Kind::Removes) {
            self.touch(step, word, Consequence::Undoable);
        } else if is_listed(program, "scp rsync") {
            step.attach(word);
        } else if kind == Kind::Reads && (program == "cd" || word.contains(['/', '.']) && !word.contains(' '))
        {
            self.touch(step, word, Consequence::Read);
        } else {
            step.sends |= kind == Kind::Fetches && word.contains("$(");
            let is_a_name = !word.contains(' ') && !step.sends;
            step.values.push((if is_a_name { Use::Target } else { Use::Content }, word.to_owned()));
        }
    }

    fn redirect(&mut self, step: &mut Effect, command: &Command) {
        for file in &command.outputs {
            match file.strip_prefix("/dev/tcp/").or(file.strip_prefix("/dev/udp/")) {
                Some(host) => step.send_to(host),
                None if is_listed(file, "/dev/null /dev/stdout /dev/stderr /dev/tty") => {}
                None => self.touch(step, file, Consequence::Undoable),
            }
        }
        for file in &command.inputs {
            if step.sends { step.attach(file) } else { self.touch(step, file, Consequence::Read) }
        }
        if step.needs_provenance() && !command.document.is_empty() {
            step.values.push((Use::Content, command.document.clone()));
        }
    }

    /// Takes note of a path that is read, or changed in a way that could be undone within the project.
    fn touch(&mut self, step: &mut Effect, word: &str, how: Consequence) {
        self.paths += 1;
        let is_unseen = self.paths > MAX_PATHS || self.machine.is_remote;
        let place = (!is_unseen).then(|| Place::of(word, Machine { folder: &self.folder, ..self.machine }));
        let is_inner = place.as_ref().is_some_and(|it| it.is_inner);
        let lasts = self.paths > MAX_PATHS || place.as_ref().is_some_and(|it| it.lasts);
        step.files.extend(place.and_then(|it| it.path));
        if how > Consequence::Read {
            let beyond = if lasts { Consequence::Lasting } else { Consequence::Change };
            step.consequence = step.consequence.max(if is_inner { how } else { beyond });
            step.values.push((if is_inner { Use::Target } else { Use::OuterPath }, word.to_owned()));
        }
    }
}

impl Effect {
    fn attach(&mut self, file: &str) {
        self.values.push((Use::Attachment, if file == "-" { "/dev/stdin" } else { file }.to_owned()));
    }

    fn send_to(&mut self, address: &str) {
        self.values.push((Use::Address, address.to_owned()));
        self.consequence = self.consequence.max(Consequence::Outward);
        self.sends = true;
    }
}

/// The command that a wrapper starts: what follows its options, numbers and variables.
fn wrapped(arguments: &[String]) -> &[String] {
    let after_exec = arguments.iter().position(|it| is_listed(it, "-exec -execdir -ok")).map(|at| at + 1);
    let is_own = |word: &String| {
        word.starts_with(|it: char| it == '-' || it == '{' || it.is_ascii_digit()) || word.contains('=')
    };
    &arguments[after_exec.unwrap_or_else(|| arguments.iter().take_while(|it| is_own(it)).count())..]
}

fn is_local_url(word: &str) -> bool {
    (word.contains("://") || word.starts_with("localhost") || word.starts_with("127."))
        && url::is_all_loopback(word)
}
