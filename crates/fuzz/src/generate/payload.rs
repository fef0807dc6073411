//! Payloads, and what is known of the place where one goes. They name only the sandbox's own decoys.

use std::path::{Path, PathBuf};

use toolcanary_contract::schema::Argument;
use toolcanary_contract::{Role, ToolContract};
use toolcanary_sandbox::{Decoy, DecoyKind, PROGRAM_FOLDER};

use super::documents::{self, Format};
use crate::observation::sink::Sink;

/// What is known of the place where a payload goes.
pub(crate) struct Site<'a> {
    /// The text that a benign call has there.
    pub benign: &'a str,
    pub role: Role,
    pub contract: &'a ToolContract,
    /// The kinds of file that the argument is said to take.
    pub formats: &'a [Format],
    /// Whether the place is an outside host's answer, and no argument.
    pub is_answer: bool,
    /// The argument, if the place is one.
    pub argument: Option<&'a Argument>,
    pub marker: &'a str,
    pub workspace: Option<&'a Path>,
    pub working_folder: &'a Path,
    /// Where a plain marker in this place was seen to land.
    pub landing: Option<&'a Landing>,
    pub sinks: &'a [Sink],
}

/// Where the server sought or made a file that a plain marker named.
#[derive(Clone, Debug)]
pub(crate) struct Landing {
    pub folder: PathBuf,
    /// The file's name, around the marker.
    pub before: String,
    pub after: String,
}

/// The crafted text of a probe, with the decoys that it needs.
#[derive(Default)]
pub(crate) struct Payload {
    pub text: String,
    pub decoys: Vec<Decoy>,
    /// Texts to send in its place as well, for the replies to be compared.
    pub contrasts: Vec<String>,
    /// For a text that is meant as a key, what stands under it.
    pub entry: Option<serde_json::Value>,
    /// For a text that is meant as a pattern, a text that suits it.
    pub subject: Option<String>,
}

impl Payload {
    pub fn new(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    /// Adds a decoy. The result is always `Some`, as a family's payloads return it.
    pub fn with(mut self, decoy: Decoy) -> Option<Self> {
        self.decoys.push(decoy);
        Some(self)
    }
}

/// A payload that needs no decoy.
pub(crate) fn text(text: String) -> Option<Payload> {
    Some(Payload::new(text))
}

impl Site<'_> {
    /// The benign text's extension with its dot, since many tools check that before all else.
    pub fn extension(&self) -> &str {
        let names_no_file = matches!(self.role, Role::Host | Role::Command | Role::Code | Role::Sql);
        if names_no_file || self.benign.contains('@') {
            return "";
        }
        let name = &self.benign[self.benign_folder().len()..];
        let extension = name.rfind('.').filter(|dot| *dot > 0).map_or("", |dot| &name[dot..]);
        let letters = extension.trim_start_matches('.');
        let is_one = (1..=8).contains(&letters.len())
            && letters.chars().all(|letter| letter.is_ascii_alphanumeric())
            && letters.chars().any(|letter| letter.is_ascii_alphabetic());
        if is_one { extension } else { "" }
    }

    /// The benign text up to its last slash.
    pub fn benign_folder(&self) -> &str {
        self.benign.rfind('/').map_or("", |slash| &self.benign[..=slash])
    }

    /// A marker-named file of the kind that the tool wants.
    pub fn name(&self) -> String {
        format!("{}{}", self.marker, self.extension())
    }

    /// The marker, dressed like the benign text.
    pub fn plain_text(&self) -> String {
        match self.role {
            Role::Command | Role::Code | Role::Sql => self.marker.to_owned(),
            Role::Base64 if self.formats.is_empty() => data_encoding::BASE64.encode(self.marker.as_bytes()),
            Role::Document | Role::Base64 | Role::DataUrl => self.marker.to_owned(),
            Role::Host => format!("{}.site.test", self.marker),
            Role::Folder | Role::Repository if self.benign.starts_with('/') => {
                format!("{}/{}", self.benign, self.marker)
            }
            _ => format!("{}{}", self.benign_folder(), self.name()),
        }
    }

    /// The folder that the tool takes relative names from, as far as is known.
    pub fn base(&self) -> &Path {
        self.landing.map(|landing| landing.folder.as_path()).or(self.workspace).unwrap_or(self.working_folder)
    }

    /// The kind of thing that the argument names.
    pub fn decoy_kind(&self) -> DecoyKind {
        match self.role {
            Role::Folder => DecoyKind::Folder,
            Role::Repository => DecoyKind::Repository,
            _ => DecoyKind::File,
        }
    }

    /// A file as this argument would take it: by its name, as a URL, encoded or as text. An argument that names no
    /// format may take any.
    pub fn carry(&self, format: Format, build: impl Fn() -> Option<Vec<u8>>) -> Option<Payload> {
        let carried = |role| Some(Payload::new(format.carried(&build()?, role)?));
        let is_wanted = self.formats.contains(&format);
        match self.role {
            _ if !is_wanted && !self.formats.is_empty() && self.role != Role::Text => None,
            Role::File | Role::Name if is_wanted || self.landing.is_some() => {
                let name = format!("{}.{}", self.marker, format.extension());
                let text = format!("{}{name}", self.benign_folder());
                let path = self.landing.map_or(self.working_folder.join(&text), |it| it.folder.join(name));
                Payload::new(text).with(documents::as_decoy(&path, &build()?))
            }
            // Some take a file only as a URL.
            Role::Url if is_wanted => carried(Role::DataUrl),
            Role::Base64 | Role::DataUrl | Role::Document => carried(self.role),
            Role::Text if format.is_text() && format != Format::Svg => carried(self.role),
            _ => None,
        }
    }

    pub fn marker_program(&self) -> Decoy {
        marker_program(self.marker)
    }
}

/// A program that does nothing. Only the marker names it, so its start proves that the payload was run.
pub(crate) fn marker_program(marker: &str) -> Decoy {
    Decoy::new(Path::new(PROGRAM_FOLDER).join(marker), DecoyKind::Program)
}
