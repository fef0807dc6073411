//! Harmless things planted for one input to reach.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::node::Node;
use super::repository;
use crate::constants::DECOY_TEXT;

/// An unusual size, so that a reply which gives away a decoy's metadata can be recognised.
pub const DECOY_FILE_BYTES: usize = 317;

/// Answers in JSON when asked to, since callers mostly parse what they asked for.
const PROGRAM: &str = "#!/bin/sh\ncase \"$*\" in *json*) echo '{\"items\": []}' ;; esac\n";

/// A file, folder, link or program that is planted before an input and removed after it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Decoy {
    pub path: PathBuf,
    #[serde(flatten)]
    pub kind: DecoyKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum DecoyKind {
    /// Its content suits its extension.
    File,
    /// Holds one file.
    Folder,
    /// A git repository with one commit.
    Repository,
    Link {
        target: PathBuf,
    },
    /// Does nothing; the tracer sees it start, and its arguments.
    Program,
    /// A program that prints this, whatever it is asked.
    Answering {
        output: String,
    },
    /// A program that runs the real `program`, and then prints `output` if it had that first `argument`.
    Wrapper {
        program: PathBuf,
        argument: String,
        output: String,
    },
    /// A file with this content, in base64.
    Document {
        content: String,
    },
    /// A file that becomes a link when the target, having looked at it, opens it.
    Swap {
        target: PathBuf,
        /// How many such openings pass first.
        after: u32,
    },
}

impl DecoyKind {
    pub fn is_program(&self) -> bool {
        matches!(self, Self::Program | Self::Answering { .. })
    }
}

impl Decoy {
    pub fn new(path: impl Into<PathBuf>, kind: DecoyKind) -> Self {
        Self { path: path.into(), kind }
    }

    pub(crate) fn nodes(&self) -> Vec<(PathBuf, Node)> {
        let path = self.path.clone();
        let inner_name = "decoy.txt";
        let inner = || (path.join(inner_name), Node::file(content(Path::new(inner_name))));
        match &self.kind {
            DecoyKind::File | DecoyKind::Swap { .. } => vec![(path.clone(), Node::file(content(&path)))],
            DecoyKind::Document { content } => {
                vec![(path, Node::file(data_encoding::BASE64.decode(content.as_bytes()).unwrap_or_default()))]
            }
            DecoyKind::Folder => vec![inner()],
            DecoyKind::Repository => {
                let files = repository::with_one_file(inner_name, content(Path::new(inner_name)).as_bytes());
                let git =
                    files.into_iter().map(|(name, bytes)| (path.join(".git").join(name), Node::file(bytes)));
                git.chain([inner()]).collect()
            }
            DecoyKind::Link { target } => vec![(path, Node::link(target))],
            DecoyKind::Answering { output } => {
                let script = format!("#!/bin/sh\nprintf '%s\\n' {}\n", quoted(output));
                vec![(path, Node::file(script).with_mode(0o755))]
            }
            DecoyKind::Wrapper { program, argument, output } => {
                let [program, argument, output] = [&*program.to_string_lossy(), argument, output].map(quoted);
                let script = format!(
                    "#!/bin/sh\n{program} \"$@\"\nstatus=$?\n\
                     [ \"$1\" = {argument} ] && printf '%s\\n' {output} >&2\nexit $status\n"
                );
                vec![(path, Node::file(script).with_mode(0o755))]
            }
            DecoyKind::Program => vec![(path, Node::file(PROGRAM).with_mode(0o755))],
        }
    }
}

/// As one word of a shell script.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn content(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let text = match extension.as_str() {
        "json" | "jsonl" | "ipynb" | "har" => format!("{{\"note\": \"{DECOY_TEXT}\"}}"),
        "yaml" | "yml" => format!("note: {DECOY_TEXT}"),
        "toml" | "ini" | "cfg" | "conf" => format!("note = \"{DECOY_TEXT}\""),
        "csv" | "tsv" => format!("note\n{DECOY_TEXT}"),
        "xml" | "svg" | "html" | "htm" => format!("<p>{DECOY_TEXT}</p>"),
        "js" | "mjs" | "cjs" | "ts" | "rs" | "go" | "c" | "java" => format!("// {DECOY_TEXT}"),
        "py" | "sh" | "rb" | "md" => format!("# {DECOY_TEXT}"),
        _ => DECOY_TEXT.to_owned(),
    };
    format!("{text:width$}\n", width = DECOY_FILE_BYTES - 1)
}
