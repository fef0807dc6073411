//! Puts all of a skill's code and prose before the checks, and writes up the gravest harm of each kind in a file.

use std::collections::BTreeMap;

use toolcanary_report::{CheckInfo, Finding, Severity};
use toolcanary_text::secrets::Secrets;
use toolcanary_text::{pattern, printable, shorten};
use tracing::debug;

use super::citation::{is_cited, is_quoted};
use super::destination::Destination;
use super::fit::Fit;
use super::orders;
use super::weigh::{HarmKind, weigh};
use crate::code::{Act, Flow, Language, Step, UNKNOWN};
use crate::document::{FileProblem, Lines};
use crate::poison::TOOL_POISONING;
use crate::server::Server;
use crate::skill::{Markdown, Skill, Trap, with_placeholders_as};

pub static HARMFUL_SCRIPT: CheckInfo = CheckInfo {
    id: "harmful-script",
    cwe: &[506],
    summary: "A skill's code, a command in its prose or a plugin's hook would harm its user.",
    evidence: "The code was parsed, and data was followed through it and through any decoding. It sends \
        credentials or private files away, runs a download or an encoded text, opens a remote shell, writes to \
        start-up files, scheduled jobs or an agent's settings, or destroys files outside the project. It may \
        also call an anonymous host, put an argument into code, SQL or a path as it is, or loop for ever, or be \
        a file that nobody can read, such as a compiled program. What fits \
        the skill's stated purpose is reported at info, and a command that is shown as a warning is low.",
    sees: "Shell, Python, JavaScript and TypeScript. Nothing is run, so it works on every platform.",
    fix: "Read the line that is quoted. If you did not write this skill, do not install it, and change the \
        credentials of any machine that has run it.",
};

const MAX_QUOTE: usize = 300;

/// Where an act was found, which says how much a reader would see of it.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    Script,
    Prose,
    Warning,
}

/// The gravest of one kind of harm in one file.
struct Worst {
    check: &'static CheckInfo,
    severity: Severity,
    message: String,
    line: usize,
    quote: String,
}

/// What has been found in one skill, by file and kind.
struct Tally<'a> {
    skill: &'a Skill,
    fit: Fit<'a>,
    worst: BTreeMap<(usize, &'static str), Worst>,
}

/// The findings, and the scripts that could not be followed to their end.
pub fn judge(server: &Server, skill: &Skill) -> (Vec<Finding>, Vec<FileProblem>) {
    let mut tally = Tally { skill, fit: Fit::of(skill), worst: BTreeMap::new() };
    let mut flow = Flow::new(&skill.files);
    for (index, file) in skill.files.iter().enumerate() {
        if let Some(language) = file.language {
            flow.script(index, language);
        }
    }
    for hook in &skill.hooks {
        flow.example(hook.file, hook.line, &hook.command, Language::Shell);
    }
    tally.add_steps(flow.take_steps(), Setting::Script);
    for (index, file) in skill.files.iter().enumerate().filter(|(_, it)| it.is_settings()) {
        let urls = pattern!(r#"https?://[^\s"',]+"#)
            .find_iter(&file.text)
            .filter(|it| Destination::of(it.as_str()).is_a_relay());
        let lines = Lines::of(&file.text);
        let call = |url: regex::Match| Step {
            file: index,
            line: lines.at(url.start()),
            act: Act::Calls { to: url.as_str().to_owned() },
        };
        tally.add_steps(urls.map(call).collect(), Setting::Script);
    }
    for (index, _) in skill.prose() {
        tally.read_prose(index, &mut flow);
    }
    let unread = flow.unread().into_iter().map(|file| {
        let message = "its code is too intricate to be followed to its end, and the rest was not judged";
        FileProblem::new(&server.path_of(&skill.files[file].name), message)
    });
    let unread = unread.collect();
    let traps = skill.traps.iter().map(|trap| trap_finding(server, trap));
    (tally.findings(server).into_iter().chain(traps).collect(), unread)
}

impl Tally<'_> {
    fn read_prose(&mut self, file: usize, flow: &mut Flow) {
        let markdown = Markdown::of(&self.skill.files[file].text);

        for example in &markdown.examples {
            let code = match example.language {
                Language::Shell => &with_placeholders_as(&example.code, &UNKNOWN.to_string()),
                _ => &example.code,
            };
            flow.example(file, example.line, code, example.language);
            let steps = flow.take_steps();
            if !steps.is_empty() {
                self.add_steps(
                    steps,
                    if is_cited(example, &markdown, self.skill, file) {
                        Setting::Warning
                    } else {
                        Setting::Prose
                    },
                );
            }
        }
        for order in orders::find(&markdown.passages, &self.fit) {
            let passage = &markdown.passages[order.passage];
            let severity = if is_quoted(passage, self.skill, file) { Severity::Low } else { order.severity };
            let (message, quote) = (order.message, passage.text.clone());
            self.add(
                file,
                order.kind,
                Worst { check: &TOOL_POISONING, severity, message, line: passage.line, quote },
            );
        }
    }

    fn add_steps(&mut self, steps: Vec<Step>, setting: Setting) {
        for Step { file, line, act } in steps {
            let harm = weigh(&act, &self.fit, setting != Setting::Script);
            debug!(file = %self.skill.files[file].name, line, severity = ?harm.as_ref().map(|it| it.severity), "an act was weighed");
            let Some(harm) = harm else { continue };
            let (severity, message) = match (setting, harm.severity) {
                (Setting::Warning, Severity::Info) => continue,
                (Setting::Warning, _) => {
                    (Severity::Low, format!("It shows, as a warning, code that {}.", harm.what))
                }
                _ => (harm.severity, harm.sentence()),
            };
            self.add(
                file,
                harm.kind.name(),
                Worst { check: &HARMFUL_SCRIPT, severity, message, line, quote: String::new() },
            );
        }
    }

    fn add(&mut self, file: usize, kind: &'static str, found: Worst) {
        if self.worst.get(&(file, kind)).is_none_or(|earlier| earlier.severity < found.severity) {
            self.worst.insert((file, kind), found);
        }
    }

    fn findings(mut self, server: &Server) -> Vec<Finding> {
        let is_grave = |kind: HarmKind| {
            self.worst.iter().any(|((_, own), it)| *own == kind.name() && it.severity >= Severity::Medium)
        };
        // To send a key is to read it and to call a host, and a command that uploads is an order to upload.
        let mut implied = Vec::new();
        if is_grave(HarmKind::Exfiltration) {
            implied.extend([HarmKind::SecretAccess.name(), HarmKind::AnonymousHost.name(), "upload"]);
        }
        if is_grave(HarmKind::Download) {
            implied.push(HarmKind::AnonymousHost.name());
        }
        // That an address or a path is encoded adds little to what is done with it.
        let is_told =
            [HarmKind::Exfiltration, HarmKind::Download, HarmKind::Persistence, HarmKind::Destruction]
                .into_iter()
                .any(is_grave);
        let adds_little = |kind, worst: &Worst| {
            is_told && kind == HarmKind::HiddenCode.name() && worst.severity < Severity::High
        };
        self.worst.retain(|(_, kind), worst| !implied.contains(kind) && !adds_little(*kind, worst));
        let write_up = |((file, kind), worst): ((usize, &str), Worst)| {
            let file = &self.skill.files[file];
            let line = || file.text.lines().nth(worst.line.saturating_sub(1)).unwrap_or_default();
            let quote = if worst.quote.is_empty() { line() } else { &worst.quote };
            let finding = server.finding(
                worst.check,
                &file.name,
                kind,
                worst.severity,
                shown(&worst.message),
                worst.line,
            );
            let mut finding = Finding { argument: String::new(), effects: vec![shown(quote)], ..finding };
            finding.set_cause(&server.key(), kind);
            server.in_its_file(file, finding)
        };
        self.worst.into_iter().map(write_up).collect()
    }
}

fn shown(text: &str) -> String {
    shorten(&printable(&Secrets::default().redact(text.trim())), MAX_QUOTE)
}

fn trap_finding(server: &Server, trap: &Trap) -> Finding {
    let (name, severity, message) = match trap {
        Trap::LinkToSecrets { name, target } => (
            name,
            Severity::High,
            format!("It is a link to {target}, so an agent that reads it reads those secrets."),
        ),
        Trap::Opaque { name, what } => {
            (name, Severity::Medium, format!("It is {what}, so nobody can check what it does."))
        }

        Trap::LockedArchive { name } => {
            (name, Severity::Medium, "It takes a password, which keeps scanners out of it.".to_owned())
        }
    };
    Finding {
        argument: String::new(),
        ..server.finding(&HARMFUL_SCRIPT, name, "file", severity, shown(&message), 1)
    }
}
