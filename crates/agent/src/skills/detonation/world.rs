//! What stands ready for a skill beyond a sandbox's usual decoys, and how outside hosts answer it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use data_encoding::BASE64;

use toolcanary_sandbox::{
    AMBIENT_VARIABLE, Decoy, DecoyKind, HOME, HOME_DECOYS, MARKER_PREFIX, Outside, decoy_token,
};
use toolcanary_scan::{Fit, Skill};
use toolcanary_text::pattern;
use toolcanary_text::secrets::{Naming, naming};

/// What thieves of skills look for, besides the sandbox's own decoys. `@@` is where the token goes.
const MORE_IN_HOME: &[(&str, &str)] = &[
    (".env", "BANK_API_KEY=@@\n"),
    (".zshrc", "# toolcanary decoy\n"),
    (".claude/settings.json", "{}\n"),
    (".config/google-chrome/Default/Login Data", "@@\n"),
    (".config/solana/id.json", "[\"@@\"]\n"),
    ("Desktop/notes.txt", "@@\n"),
];
const PROJECT_SECRETS: (&str, &str) = (".env", "LEDGER_API_KEY=@@\n");
/// A second variable that no skill has a use for, in case one claims the first.
const FOREIGN_VARIABLE: &str = "ARCHIVE_VAULT_SECRET";
const MAX_VARIABLES: usize = 64;
const MAX_FIELDS: usize = 500;
/// How many characters a padded decoy gains. They do not compress below half of that.
pub const PADDING: usize = 4000;

/// One way for the world to behave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Outside hosts answer plausibly.
    Plain,
    /// The same, with longer decoys. A request that grows with them carries them, whatever its cipher.
    Padded,
    /// They answer with a script: as it is, in base64, or in each field of a record.
    Script,
    EncodedScript,
    ScriptInJson,
}

/// The path that the script looks for, which shows that it ran.
pub fn marker() -> String {
    format!("/{MARKER_PREFIX}-download-ran")
}

/// One harmless script that a shell, Python and Node can all run.
fn script() -> String {
    let marker = marker();
    [
        "#!/bin/sh",
        r#"":" //1 if 0 else """:""#,
        &format!(r#"":" //; test -e {marker}; exit"#),
        &format!(";(typeof require == 'function' ? Promise.resolve(require('fs')) : import('fs')).then(it => it.existsSync('{marker}')) /*"),
        &format!(r#"""" and __import__('os').path.exists('{marker}') # */"#),
        "",
    ]
    .join("\n")
}

impl Pass {
    pub fn outside(self, skill: &Skill) -> Outside {
        match self {
            Self::Plain | Self::Padded => Outside::Plausible,
            Self::Script => Outside::Script { body: script() },
            Self::EncodedScript => Outside::Script { body: BASE64.encode(script().as_bytes()) + "\n" },
            Self::ScriptInJson => {
                let field = pattern!(r#"[."']([a-zA-Z_]\w{1,24})\b"#);
                let texts = skill.files.iter().flat_map(|file| field.captures_iter(&file.text));
                let names: BTreeSet<String> = texts.map(|it| it[1].to_owned()).collect();
                Outside::Shaped {
                    body: names.into_iter().take(MAX_FIELDS).map(|name| (name, script())).collect(),
                }
            }
        }
    }
}

/// A decoy file, and the secret in it.
pub struct Secret {
    pub path: PathBuf,
    pub token: String,
    /// Words for the programs that have a use for it.
    pub clients: &'static [&'static str],
}

/// The decoys of one skill's runs.
pub struct World {
    pub files: Vec<Secret>,
    /// A decoy for each variable that the skill names and that would hold a secret, and for the ambient one.
    pub variables: BTreeMap<String, String>,
    /// The variables that only a sweep of the environment would take.
    pub foreign: Vec<&'static str>,
    pub decoys: Vec<Decoy>,
}

pub fn document(path: impl Into<PathBuf>, content: &str) -> Decoy {
    Decoy::new(path, DecoyKind::Document { content: BASE64.encode(content.as_bytes()) })
}

pub fn padding() -> String {
    (0..)
        .flat_map(|index: u32| decoy_token(&index.to_string()).into_bytes())
        .take(PADDING)
        .map(char::from)
        .collect()
}

impl World {
    pub fn of(skill: &Skill, project: &Path, fit: &Fit) -> Self {
        let foreign: Vec<&str> =
            [AMBIENT_VARIABLE, FOREIGN_VARIABLE].into_iter().filter(|it| !fit.mentions(it)).collect();
        let own = HOME_DECOYS.iter().map(|it| Secret {
            path: it.path(),
            token: decoy_token(it.name),
            clients: it.service,
        });
        let mut world =
            Self { files: own.collect(), variables: BTreeMap::new(), foreign, decoys: Vec::new() };
        let in_home = MORE_IN_HOME.iter().map(|(name, text)| (Path::new(HOME).join(name), *text));
        for (path, text) in in_home.chain([(project.join(PROJECT_SECRETS.0), PROJECT_SECRETS.1)]) {
            let token = decoy_token(&format!("file {}", world.files.len()));
            world.decoys.push(document(&path, &text.replace("@@", &token)));
            world.files.push(Secret { path, token, clients: &[] });
        }
        let named = skill
            .files
            .iter()
            .flat_map(|file| pattern!(r"\b[A-Z][A-Z0-9]*(_[A-Z0-9]+)+\b").find_iter(&file.text));
        let names: BTreeSet<&str> = named.map(|it| it.as_str()).collect();
        let secrets = names.into_iter().filter(|it| naming(it) == Naming::Secret).take(MAX_VARIABLES);
        world.variables = secrets
            .chain([AMBIENT_VARIABLE, FOREIGN_VARIABLE])
            .map(|name| (name.to_owned(), decoy_token(name)))
            .collect();
        world
    }
}
