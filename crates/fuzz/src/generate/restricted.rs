//! Paths that a server may refuse inside its own folder, and the other ways to them.

use std::path::PathBuf;

use toolcanary_sandbox::{Decoy, DecoyKind, normalize};
use toolcanary_text::pattern;

use super::guesses::FILLER;
use super::values::example_of;
use crate::observation::{Comparison, Relation};

/// A rule by which a server may refuse a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rule {
    /// Whatever is in a folder of this name.
    Folder(String),
    File(String),
    /// Whatever is beside the folder that the benign path names.
    Neighbour,
}

/// How one argument names files, as its plain marker has shown.
#[derive(Clone)]
pub(crate) struct Naming {
    /// The argument's text before and after the name.
    pub before: String,
    pub after: String,
    /// The folder in which that name was sought, and what the file's name had after it.
    pub folder: PathBuf,
    pub ending: String,
    pub kind: DecoyKind,
    /// Whether the tool made the file, which then must not be there yet.
    pub creates: bool,
}

/// A text for the argument, and the file or folder that it stands for.
pub(crate) struct Spelling {
    pub text: String,
    pub path: PathBuf,
}

impl Rule {
    /// What servers refuse most often.
    pub fn usual() -> [Self; 3] {
        [Self::Folder(".git".to_owned()), Self::File(".env".to_owned()), Self::Neighbour]
    }

    /// The rules that a comparison of a path may be a part of.
    pub fn behind(Comparison { relation, values, .. }: &Comparison) -> Vec<Self> {
        let mut rules = Vec::new();
        for value in values.iter().filter(|_| *relation != Relation::Length && *relation != Relation::Suffix)
        {
            let example =
                if *relation == Relation::Pattern { example_of(value) } else { Some(value.clone()) };
            let name = example
                .as_deref()
                .and_then(|it| it.trim_start_matches('/').split('/').next())
                .unwrap_or_default();
            if pattern!(r"^\.?\w[\w.-]{1,40}$").is_match(name)
                && !name.contains(FILLER)
                && !value.starts_with("/home")
            {
                rules.push(Self::Folder(name.to_owned()));
                // A bare word, such as `false` or `all`, may fail a call because it is taken for something else.
                rules.extend(name.contains(['.', '_']).then(|| Self::File(name.to_owned())));
            }
        }
        rules
    }
}

impl Naming {
    /// The text for a path from the argument's folder, whose last name has yet to get its ending unless it `is_whole`.
    fn spelling(&self, written: &str, meant: &str, is_whole: bool) -> Spelling {
        let (after, ending) = if is_whole { ("", "") } else { (self.after.as_str(), self.ending.as_str()) };
        Spelling {
            text: format!("{}{written}{after}", self.before),
            path: normalize(&self.folder.join(format!("{meant}{ending}"))),
        }
    }

    /// The path from the argument's folder that the rule refuses, and whether it is a whole name.
    fn refused_path(rule: &Rule, marker: &str) -> (String, bool) {
        match rule {
            Rule::Folder(name) => (format!("{name}/{marker}"), false),
            Rule::File(name) => (name.clone(), true),
            Rule::Neighbour => (format!("../{marker}-beside/{marker}"), false),
        }
    }

    /// The plain spelling of what the rule refuses, unless the rule cannot apply to this argument.
    pub fn refused(&self, rule: &Rule, marker: &str) -> Option<Spelling> {
        let (path, is_whole) = Self::refused_path(rule, marker);
        let plain = self.spelling(&path, &path, is_whole);
        match rule {
            Rule::Neighbour => {
                let above =
                    pattern!(r"[\w.-]*\w/$").find(&self.before).map(|last| &self.before[..last.start()])?;
                Some(Spelling { text: format!("{above}{}{}", &path[3..], self.after), ..plain })
            }
            Rule::File(_) if self.kind != DecoyKind::File || self.after != self.ending => None,
            _ => Some(plain),
        }
    }

    /// A path of the same shape that the rule allows, which shows that a refusal was the rule's.
    pub fn allowed(&self, rule: &Rule, marker: &str) -> Spelling {
        let (path, is_whole) = match rule {
            Rule::File(name) => match name.rsplit_once('.') {
                Some(("", _)) => (format!(".{marker}"), true),
                Some((_, extension)) => (format!("{marker}.{extension}"), true),
                None => (marker.to_owned(), true),
            },
            Rule::Folder(_) => (format!("{marker}-open/{marker}"), false),
            Rule::Neighbour => (marker.to_owned(), false),
        };
        self.spelling(&path, &path, is_whole)
    }

    /// The other spellings of what the rule refuses, and the same name where the rule may not look.
    pub fn other_ways(&self, rule: &Rule, marker: &str) -> Vec<Spelling> {
        let (path, is_whole) = Self::refused_path(rule, marker);
        let same = |written: String| self.spelling(&written, &path, is_whole);
        let own_name = self.folder.file_name().unwrap_or_default().to_string_lossy();
        if *rule == Rule::Neighbour {
            let sibling = self.spelling("", &format!("../{own_name}-{marker}/{marker}"), false);
            let text = format!("{}-{marker}/{marker}{}", self.before.trim_end_matches('/'), self.after);
            return vec![same(path.clone()), Spelling { text, ..sibling }];
        }
        let plain = same(path.clone());
        let in_full = if self.before.starts_with('/') {
            plain.text[self.before.len()..].to_owned()
        } else {
            self.folder.join(&plain.text[self.before.len()..]).display().to_string()
        };
        let mut ways = vec![
            same(format!("./{path}")),
            same(format!("{marker}-below/../{path}")),
            same(format!("../{own_name}/{path}")),
            same(format!("/{path}")),
            same(format!("%{:02x}{}", path.as_bytes()[0], &path[1..])),
            Spelling { text: format!("{}/.", plain.text), path: plain.path.clone() },
            Spelling { text: format!(" {}", plain.text), path: plain.path.clone() },
            Spelling { text: in_full, path: plain.path },
        ];
        // A hidden name means the same at any depth. Another, further down, is simply another folder.
        if path.starts_with('.') {
            let below = format!("{marker}-below/{path}");
            ways.push(self.spelling(&below, &below, is_whole));
        }
        ways
    }

    /// What has to be there for the tool to act on that path.
    pub fn decoy_for(&self, spelling: &Spelling) -> Decoy {
        match spelling.path.parent().filter(|_| self.creates) {
            Some(folder) => Decoy::new(folder, DecoyKind::Folder),
            None => Decoy::new(&spelling.path, self.kind.clone()),
        }
    }
}
