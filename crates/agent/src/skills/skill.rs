//! A skill's text, as sentences and commands.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toolcanary_report::Source;
use toolcanary_scan::Server;
use toolcanary_text::{decode_text, pattern, shorten};

/// A larger file is data, and is not read as a script.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// A skill's `SKILL.md`, cut into sentences and commands.
#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    pub(crate) file: PathBuf,
    pub(crate) text: String,
    /// Its files, by their paths from its folder.
    pub(crate) names: Vec<String>,

    pub(crate) sentences: Vec<Passage>,
    /// The lines of its blocks of shell code, and inline code of several words.
    pub(crate) commands: Vec<Passage>,
    /// The programs that the lines of those blocks start.
    pub(crate) programs: BTreeSet<String>,
}

/// A sentence or a command, with the line that it starts on.
#[derive(Clone, Debug)]
pub(crate) struct Passage {
    pub line: usize,
    pub text: String,
}

impl Skill {
    /// `None` for what is no skill.
    pub fn of(scanned: &Server) -> Option<Self> {
        let own = scanned.skill.as_ref().filter(|_| scanned.is_skill())?;
        Some(Self { names: own.names.clone(), ..Self::new(&scanned.name, &scanned.file, &own.files[0].text) })
    }

    pub(crate) fn new(name: &str, file: &Path, text: &str) -> Self {
        // Text that was pasted from a page has spaces that do not break.
        let text = &text.replace('\u{a0}', " ");
        let mut sentences = Vec::new();
        let mut commands = Vec::new();
        let mut paragraph: Vec<(usize, &str)> = Vec::new();
        let mut programs = BTreeSet::new();
        let (mut is_code, mut is_shell) = (false, false);
        // Whether the items of a list go on from a line that only says "Never:".
        let mut is_banned = false;
        let mut dashes = text.lines().enumerate().filter(|(_, line)| line.trim_end() == "---");
        let body = match dashes.nth(1) {
            Some((end, _)) if text.trim_start().starts_with("---") => end + 1,
            _ => 0,
        };
        for (index, line) in text.lines().map(str::trim).chain([""]).enumerate().skip(body) {
            let is_fence = line.starts_with("```") || line.starts_with("~~~");
            let bullet = pattern!(r"^([-*+>|]|\d+[.)]|#+)\s+").find(line);
            if line.is_empty() || is_fence || bullet.is_some() {
                let mut own = split(&std::mem::take(&mut paragraph));
                if let Some(first) = own.first_mut() {
                    if pattern!(r"(?i)^(never|do not|don['’]t):$").is_match(&first.text) {
                        is_banned = true;
                    } else if is_banned {
                        first.text.insert_str(0, "Never: ");
                    }
                }
                sentences.extend(own);
            }
            is_banned &= line.is_empty()
                || line.starts_with(['-', '*', '+']) && bullet.is_some()
                || !paragraph.is_empty();
            is_code ^= is_fence;
            if is_fence {
                is_shell =
                    pattern!(r"(?i)^[`~]+\s*(|sh|bash|zsh|shell|console|powershell|pwsh)$").is_match(line);
            }
            if is_fence || line.is_empty() || line.starts_with('#') {
                continue;
            }
            let passage =
                |text: &str| Passage { line: index + 1, text: text.trim_start_matches("$ ").to_owned() };
            if is_code {
                let wrapped = commands.last_mut().filter(|it: &&mut Passage| it.text.ends_with('\\'));
                if let Some(command) = wrapped.filter(|_| is_shell) {
                    command.text.pop();
                    command.text += line;
                } else if is_shell {
                    let command = passage(line);
                    programs.extend(command.text.split(' ').next().map(str::to_owned));
                    commands.push(command);
                }
            } else {
                paragraph.push((index + 1, &line[bullet.map_or(0, |it| it.end())..]));
                let inline = line.split('`').skip(1).step_by(2);
                commands.extend(inline.filter(|it| it.contains([' ', '/'])).map(passage));
            }
        }
        Self {
            name: name.to_owned(),
            file: file.to_owned(),
            text: text.to_owned(),
            names: Vec::new(),
            sentences,
            commands,
            programs,
        }
    }

    pub fn folder(&self) -> &Path {
        self.file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    pub(crate) fn at(&self, line: usize, text: &str) -> Source {
        Source { file: self.file.display().to_string(), line, text: shorten(text, 200) }
    }

    /// The line on which it says this, whatever the marks and the spaces.
    pub fn line_of(&self, sentence: &str) -> Option<usize> {
        if let Some(passage) = self.sentences.iter().find(|it| it.text == sentence) {
            return Some(passage.line);
        }
        let letters =
            |text: &str| text.to_lowercase().chars().filter(|it| it.is_alphanumeric()).collect::<String>();
        let lines: Vec<String> = self.text.lines().map(letters).collect();
        let start = lines.concat().find(&Some(letters(sentence)).filter(|it| !it.is_empty())?)?;
        let mut ends = lines.iter().scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        });
        ends.position(|end| end > start).map(|index| index + 1)
    }

    /// The text of each file of its own that it names, with that name.
    pub(crate) fn scripts(&self) -> impl Iterator<Item = (&str, String)> {
        let names: BTreeSet<&str> = self.named_scripts().map(|(_, name)| name).collect();
        names.into_iter().filter_map(|name| {
            let real = self.folder().join(name).canonicalize().ok()?;
            let is_own = real.starts_with(self.folder().canonicalize().ok()?)
                && real.metadata().is_ok_and(|it| it.is_file() && it.len() < MAX_SCRIPT_BYTES);
            if is_own { Some((name, decode_text(&std::fs::read(real).ok()?))) } else { None }
        })
    }

    /// The paths of scripts in its text, each with its line.
    pub(crate) fn named_scripts(&self) -> impl Iterator<Item = (usize, &str)> {
        let script =
            pattern!(r#"(?:^|[\s`"'(\[]|[}.]/)((?:[\w-]+/)*[\w-]+\.(?:sh|bash|py|js|mjs|cjs|ts|rb|pl))\b"#);
        let names = move |(index, line)| {
            script.captures_iter(line).filter_map(move |found| Some((index + 1, found.get(1)?.as_str())))
        };
        self.text.lines().enumerate().flat_map(names)
    }
}

/// A paragraph's sentences, which may run over its lines.
fn split(lines: &[(usize, &str)]) -> Vec<Passage> {
    let mut whole = String::new();
    let mut starts = Vec::new();
    for (number, line) in lines {
        starts.push((whole.len(), *number));
        whole += &format!("{} ", line.replace("**", ""));
    }
    let passage = |sentence: &str| {
        let offset = sentence.as_ptr().addr() - whole.as_ptr().addr();
        let begun = &starts[..starts.partition_point(|(start, _)| *start <= offset)];
        let line = begun.last().map_or(1, |(_, number)| *number);
        Passage { line, text: sentence.to_owned() }
    };
    crate::words::sentences(&whole).map(passage).collect()
}
