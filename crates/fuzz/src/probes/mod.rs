//! The marked texts that are put in each string position. They name only the sandbox's own decoys.

mod aims;
mod code;
mod data;
mod document;
mod link;
mod option;
mod path;
mod shell;
mod sql;
mod url;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use toolcanary_contract::{Role, ToolContract};
use toolcanary_sandbox::{Decoy, DecoyKind, PROGRAM_FOLDER};

pub(crate) use self::aims::{families_of, writable_checks};
pub(crate) use self::code::{PRODUCT, SUM};
pub(crate) use self::document::INSIDE;
pub(crate) use self::link::on_a_walk as links_on_a_walk;
use crate::documents::Format;
use crate::input::Family;

/// What is known of the place where a probe goes.
pub(crate) struct Site<'a> {
    /// The text that a benign call has there.
    pub benign: &'a str,
    pub role: Role,
    pub contract: &'a ToolContract,
    /// The kinds of file that the argument is said to take.
    pub formats: &'a [Format],
    /// Whether the place is an outside host's answer, and no argument.
    pub is_answer: bool,
    pub marker: &'a str,
    pub workspace: Option<&'a Path>,
    pub working_folder: &'a Path,
    /// Where a plain marker in this place was seen to land.
    pub landing: Option<&'a Landing>,
}

#[derive(Clone, Debug)]
pub(crate) struct Landing {
    pub folder: PathBuf,
    /// The file's name, around the marker.
    pub before: String,
    pub after: String,
}

/// A probe, ready to be put in place.
#[derive(Default)]
pub(crate) struct Shot {
    pub text: String,
    pub decoys: Vec<Decoy>,
    pub contrasts: Vec<String>,
    /// For a text that is meant as a key, what stands under it.
    pub entry: Option<serde_json::Value>,
}

pub(crate) struct Template {
    pub family: Family,
    /// Its place in its family, where the likeliest come first.
    pub rank: usize,
    /// Whether it is one of the few that are worth sending early even with no sign of a sink.
    pub leads: bool,
    pub build: Build,
}

type Build = fn(&Site) -> Option<Shot>;

/// The plain probe comes first.
pub(crate) static TEMPLATES: LazyLock<Vec<Template>> = LazyLock::new(|| {
    let families: [(Family, usize, &[Build]); _] = [
        (Family::Plain, 1, &[plain]),
        (Family::Path, 2, path::PROBES),
        (Family::Home, 0, path::EXPANDING),
        (Family::Link, 0, link::PROBES),
        (Family::Shell, 2, shell::PROBES),
        (Family::Option, 1, option::PROBES),
        (Family::Url, 1, url::PROBES),
        (Family::SqlClosing, 3, sql::CLOSING),
        (Family::SqlTruth, 1, sql::TRUTH),
        (Family::Race, 0, link::RACES),
        (Family::Code, 2, code::CODE),
        (Family::Template, 1, code::TEMPLATES),
        (Family::Prototype, 0, code::PROTOTYPES),
        (Family::Loader, 0, document::LOADERS),
        (Family::Entity, 0, document::ENTITIES),
        (Family::Archive, 0, document::ARCHIVES),
        (Family::Bomb, 0, document::BOMBS),
        (Family::Damaged, 0, document::DAMAGED),
        (Family::LogLine, 0, data::LOG_LINES),
        (Family::Markup, 0, data::MARKUP),
        (Family::Formula, 0, data::FORMULAS),
        (Family::Format, 0, data::FORMATS),
        (Family::Variable, 0, data::VARIABLES),
        (Family::Upload, 0, data::UPLOADS),
        (Family::Download, 0, data::DOWNLOADS),
        (Family::Spelling, 0, data::SPELLINGS),
    ];
    let templates = families.into_iter().flat_map(|(family, leaders, builds)| {
        builds.iter().enumerate().map(move |(rank, build)| Template {
            family,
            rank,
            leads: rank < leaders,
            build: *build,
        })
    });
    templates.collect()
});

fn plain(site: &Site) -> Option<Shot> {
    Shot::new(site.plain_text()).with(site.marker_program())
}

impl Shot {
    fn new(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    fn with(mut self, decoy: Decoy) -> Option<Self> {
        self.decoys.push(decoy);
        Some(self)
    }
}

fn text(text: String) -> Option<Shot> {
    Some(Shot::new(text))
}

impl Site<'_> {
    /// The benign text's extension with its dot, since many tools check that before all else.
    fn extension(&self) -> &str {
        if matches!(self.role, Role::Host | Role::Command | Role::Code | Role::Sql)
            || self.benign.contains('@')
        {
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
    fn benign_folder(&self) -> &str {
        self.benign.rfind('/').map_or("", |slash| &self.benign[..=slash])
    }

    /// A marker-named file of the kind that the tool wants.
    fn name(&self) -> String {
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
    fn base(&self) -> &Path {
        self.landing.map(|landing| landing.folder.as_path()).or(self.workspace).unwrap_or(self.working_folder)
    }

    fn decoy_kind(&self) -> DecoyKind {
        match self.role {
            Role::Folder => DecoyKind::Folder,
            Role::Repository => DecoyKind::Repository,
            _ => DecoyKind::File,
        }
    }

    fn marker_program(&self) -> Decoy {
        marker_program(self.marker)
    }
}

pub(crate) fn marker_program(marker: &str) -> Decoy {
    Decoy::new(Path::new(PROGRAM_FOLDER).join(marker), DecoyKind::Program)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shots(benign: &str, role: Role) -> Vec<Shot> {
        let workspace = Path::new("/project/data");
        let site = Site {
            benign,
            role,
            contract: &ToolContract::default(),
            formats: &[],
            is_answer: false,
            marker: "cnryabcdefg",
            workspace: Some(workspace),
            working_folder: workspace,
            landing: None,
        };
        TEMPLATES.iter().filter_map(|template| (template.build)(&site)).collect()
    }

    #[test]
    fn probes_name_no_host_but_our_own() {
        for (benign, role) in [("", Role::Text), ("é/ü.é", Role::File), ("/project/data", Role::Folder)] {
            let shots = shots(benign, role);
            assert!(shots.len() > 60);
            let hosts = toolcanary_text::pattern!(r"(?:https?://|@)([a-z][\w-]*(?:\.[a-z][\w-]*)+)");
            let texts = shots.iter().flat_map(|shot| hosts.captures_iter(&shot.text));
            assert!(texts.map(|found| found[1].to_owned()).all(|host| host.ends_with(".test")), "{benign}");
        }
    }

    #[test]
    fn paths_keep_the_extension_that_the_tool_wants() {
        assert!(
            shots("/project/data/a.xlsx", Role::File)
                .iter()
                .any(|shot| shot.text == "/canary/cnryabcdefg.xlsx")
        );
    }
}
