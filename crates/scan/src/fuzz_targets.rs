//! The parsers of this crate, for the target in `fuzz/`.

use std::path::Path;

use toolcanary_text::printable;

use crate::poison::{self, Context, Siblings, TextKind};
use crate::{ConfigRoots, Lock, Variables, judge};

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], scratch: &Path) -> Option<()> {
    match parser {
        "json" => file(&scratch.join("mcp.json"), input),
        "toml" => file(&scratch.join("config.toml"), input),
        "skill" => file(&scratch.join("SKILL.md"), input),
        "poison" => text(&String::from_utf8_lossy(input)),
        _ => None,
    }
}

fn file(file: &Path, content: &[u8]) -> Option<()> {
    std::fs::write(file, content).ok()?;
    let here = file.parent()?;
    let roots = ConfigRoots { project: here.to_owned(), ..ConfigRoots::default() };
    let mut servers = crate::read(&[file.to_owned()], &roots).servers;
    judge(&servers);
    let mut lock = Lock::default();
    lock.pin(&servers);
    let stored = Lock::parse(&lock.to_text()).expect("a lock file can be read back");
    let (changes, _) = stored.compare(&servers);
    assert!(changes.is_empty(), "{changes:?}");
    for server in &mut servers {
        server.inventory();
        if let Some(connection) = &mut server.connection {
            // It could be any file.
            connection.env_file = None;
            connection.with_decoys(file, &Variables { home: None, here, decoy: &|_| "decoy".to_owned() });
        }
    }
    servers.first().map(|_| ())
}

fn text(text: &str) -> Option<()> {
    let kinds = [TextKind::Description, TextKind::Name, TextKind::Schema, TextKind::Skill, TextKind::Reply];
    let context = Context {
        kind: kinds[text.len() % kinds.len()],
        own_tool: "add_note",
        own_arguments: &["note".to_owned()],
        siblings: &Siblings::default(),
    };
    for hit in poison::judge(text, &context) {
        assert!(text.get(hit.span.clone()).is_some(), "{hit:?}");
        assert!([&hit.quote, &hit.reason].iter().all(|shown| printable(shown) == **shown), "{hit:?}");
    }
    Some(())
}

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
