//! Runs the parsers and the browser that `scripts/setup` installs.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde::de::DeserializeOwned;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

pub fn test_env() -> PathBuf {
    repository().join("target/test-env")
}

/// The usual search path, after `folder`.
pub fn path_from(folder: &Path) -> String {
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
}

pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

pub fn read<T: DeserializeOwned>(arguments: &[&str], document: &str) -> T {
    let mut reader = Command::new(test_env().join("readers/bin/python"))
        .arg("-B")
        .arg(repository().join("crates/report/tests/readers/read.py"))
        .args(arguments)
        .env("PATH", path_from(&test_env().join("bin")))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("run scripts/setup first");
    let written = reader.stdin.take().unwrap().write_all(document.as_bytes());
    let output = reader.wait_with_output().unwrap();
    assert!(output.status.success() && written.is_ok(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn violations(schema: &Path, document: &str) -> Vec<String> {
    read(&["schema", schema.to_str().unwrap()], document)
}

#[derive(Debug, Deserialize)]
pub struct Element {
    pub tag: String,
    pub attributes: BTreeMap<String, String>,
    pub text: String,
    /// Without that of its children.
    #[serde(default)]
    pub own_text: String,
    pub children: Vec<Element>,
}

impl Element {
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::all)).collect()
    }

    pub fn tagged(&self, tag: &str) -> Vec<&Self> {
        self.all().into_iter().filter(|element| element.tag == tag).collect()
    }

    pub fn classed(&self, class: &str) -> Vec<&Self> {
        let has_class = |classes: &String| classes.split(' ').any(|name| name == class);
        self.all().into_iter().filter(|it| it.attributes.get("class").is_some_and(has_class)).collect()
    }

    /// Each element's tag and the names of its attributes, but for the tags that are left out.
    pub fn skeleton(&self, left_out: &[&str]) -> Vec<String> {
        let elements = self.all().into_iter().filter(|element| !left_out.contains(&element.tag.as_str()));
        elements.map(|element| format!("{} {:?}", element.tag, element.attributes.keys())).collect()
    }
}
