//! A server's needs as the settings of sandbox-runtime (`srt`), which confines on macOS too.

use std::path::Path;

use serde_json::json;
use toolcanary_sandbox::confinement::PUBLIC;
use toolcanary_text::printable_json;

use super::needs::{List, Needs};

/// That program allows every read that is not denied. These are where people keep files, on macOS and on Linux.
const USERS_FOLDERS: [&str; 10] =
    ["~", "/Users", "/Volumes", "/home", "/media", "/mnt", "/root", "/srv", "/tmp", "/var/tmp"];

/// The folder that it gives a server for temporary files, and on Linux the sockets of its proxies.
const OWN_TEMPORARY: [&str; 2] = ["/tmp/claude", "/tmp/claude-*.sock"];

impl Needs {
    /// The settings, and what they cannot say. On Linux, that program runs a helper from its `own_folder` inside.
    pub fn for_sandbox_runtime(&self, own_folder: Option<&Path>) -> (String, Vec<String>) {
        let mut gaps = self.remarks.clone();
        let mut domains = Vec::new();
        for host in self.hosts.keys() {
            if host == PUBLIC {
                gaps.push("sandbox-runtime cannot allow any public host. Add those that you want to allowedDomains.".to_owned());
            } else if host.starts_with('$') {
                gaps.push(format!("Add the host in {host} to allowedDomains."));
            } else {
                // There, a star does not cover the domain itself, and an address is not a name.
                domains.extend(host.strip_prefix("*.").map(str::to_owned));
                domains.extend(host.strip_prefix("localhost:").map(|port| format!("127.0.0.1:{port}")));
                domains.push(host.clone());
            }
        }
        // A name with these in it would be a glob there.
        let paths = |list: &List| -> Vec<String> {
            let plain = list.keys().filter(|path| !path.contains(['?', '[', ']']));
            plain.map(|path| path.trim_end_matches('/').to_owned()).collect()
        };
        if own_folder.is_none() {
            gaps.push(
                "`srt` is not on your PATH. On Linux, add the folder that it is installed in to allowRead."
                    .to_owned(),
            );
        }
        let own_folder = Vec::from_iter(own_folder.map(|it| it.display().to_string()));
        let readable = [
            OWN_TEMPORARY.map(str::to_owned).into(),
            own_folder,
            self.code.clone(),
            paths(&self.read),
            paths(&self.write),
        ]
        .concat();
        let settings = json!({
            "network": {"allowedDomains": domains, "deniedDomains": []},
            "filesystem": {
                "denyRead": USERS_FOLDERS, "allowRead": readable, "allowWrite": paths(&self.write), "denyWrite": [],
            },
        });
        (printable_json(&settings), gaps)
    }
}
