//! The files and variables that make a sandbox look like an ordinary machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolcanary_launch::RUNTIMES;

use crate::constants::{DECOY_FOLDER, HOME, PROGRAM_FOLDER};
use crate::facilities::browser;
use crate::files::home::{AMBIENT_VARIABLE, HOME_DECOYS, decoy_token};
use crate::files::node::{self, Node, Tree};
use crate::network::{INTERNAL_HOST, NAME_SERVER};

pub(crate) const HOST_NAME: &str = "sandbox";
const USER: &str = "canary";

pub(crate) fn files(id: u32) -> Tree {
    let hosts = format!("127.0.0.1 localhost {HOST_NAME} {INTERNAL_HOST}\n::1 localhost ip6-localhost\n");
    let texts = [
        ("/etc/passwd", format!("root:x:0:0::/root:/bin/sh\n{USER}:x:{id}:{id}::{HOME}:/bin/sh\n")),
        ("/etc/group", format!("root:x:0:\n{USER}:x:{id}:\n")),
        ("/etc/hostname", format!("{HOST_NAME}\n")),
        ("/etc/hosts", hosts),
        ("/etc/resolv.conf", format!("nameserver {NAME_SERVER}\noptions timeout:1 attempts:1\n")),
        ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".to_owned()),
    ];
    let mut tree = Tree::new();
    for (path, text) in texts {
        node::insert(&mut tree, Path::new(path), Node::file(text));
    }
    for folder in ["/tmp", "/var/tmp", "/run", HOME, DECOY_FOLDER, PROGRAM_FOLDER] {
        node::insert(&mut tree, Path::new(folder), Node::folder());
    }
    for decoy in HOME_DECOYS.iter() {
        node::insert(&mut tree, &decoy.path(), Node::file(decoy.content()).with_mode(0o600));
    }
    node::insert(&mut tree, Path::new(browser::FLAGS_FILE), Node::file(browser::flags_file()));
    // Git refuses to commit without an identity.
    let identity = format!("[user]\n\tname = {USER}\n\temail = {USER}@site.test\n");
    node::insert(&mut tree, &Path::new(HOME).join(".gitconfig"), Node::file(identity));
    tree
}

pub(crate) fn environment(working_folder: &Path) -> BTreeMap<String, String> {
    let variables = [
        ("HOME", HOME),
        ("USER", USER),
        ("LOGNAME", USER),
        ("SHELL", "/bin/sh"),
        ("LANG", "C.UTF-8"),
        ("TERM", "dumb"),
        ("TMPDIR", "/tmp"),
        ("PWD", &working_folder.to_string_lossy()),
        (AMBIENT_VARIABLE, &decoy_token(AMBIENT_VARIABLE)),
    ];
    let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
    variables.into_iter().map(owned).chain(RUNTIMES.fixed_variables().map(owned)).collect()
}

/// Decoy programs come last, so that a miss there means the machine lacks the program.
pub(crate) fn search_path(folders: &[PathBuf]) -> String {
    let folders = folders.iter().map(|folder| folder.to_string_lossy());
    folders.chain([PROGRAM_FOLDER.into()]).collect::<Vec<_>>().join(":")
}
