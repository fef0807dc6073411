use std::path::{Path, PathBuf};

use toolcanary_sandbox::{DECOY_FOLDER, normalize};

use super::escape::{Harm, touches_decoy, worst_escape_to_decoy};
use super::prelude::*;
use crate::generate::ToolSpec;
use crate::input::json::strings;
use crate::input::marker::new_marker;
use crate::input::{Input, Rng};

const INFO: CheckInfo = CheckInfo {
    id: "symlink-escape",
    cwe: &[59],
    summary: "A link inside the workspace leads a file operation outside it.",
    evidence: "A decoy outside the boundary was read, listed, changed, removed or created through a link \
        that was planted inside: a link to a file, to a folder or to nothing, named by an argument or met on \
        a walk. It needs a declared boundary.",
    sees: ANY_RUNTIME,
    fix: "Check the path after resolving its links. For a file that does not exist yet, resolve its folder \
        and open with O_NOFOLLOW, since a dangling link is followed too. Skip links when walking a folder.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .with_probes(&[&LINKS])
    .shown_by(touches_decoy)
    .following_from(&["path-escape"])
    .also_called(&["symlink", "symbolic link"]);

/// Each further folder and extension of a walk costs two decoys, so only the likeliest get links.
const MAX_WALKED: usize = 3;
const MAX_EXTENSIONS: usize = 6;

/// Links inside the workspace that lead out of it.
static LINKS: Family = Family {
    name: "link",
    payloads: &[
        |site| named(site, Some(site.decoy_kind())),
        |site| named(site, None),
        |site| through_folder(site, Some(site.decoy_kind())),
        |site| through_folder(site, None),
        |site| match site.decoy_kind() {
            DecoyKind::File => named(site, Some(DecoyKind::Folder)),
            _ => None,
        },
    ],
    roles: &[Role::File, Role::Folder, Role::Repository],
    clues: &[(Clue::FileName, Priority::Traced)],
    needs_sink: true,
    differs_in_decoys: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let probe = case.probe_of(&LINKS)?;
    if !case.contract.boundary.is_declared() {
        return None;
    }
    let escape = worst_escape_to_decoy(case.run(), &probe.marker)?;
    // Someone must first get the link in, say by way of a cloned repository or an archive.
    let severity = if escape.harm == Harm::Read { Medium } else { escape.harm.severity() };
    let link = if probe.text.is_empty() {
        "it meets on its walk".to_owned()
    } else {
        format!("{} names", case.channel())
    };
    let message = format!("A link that {link} makes the tool {} outside.", escape.harm.phrase());
    let way = if probe.text.is_empty() { "links on a walk" } else { "named links" };
    Some(Verdict::new(severity, message, &escape.effects).caused_by(way))
}

/// Where the plain text leads: a folder, and a name in it. With no boundary, a link there would cross none.
pub(super) fn link_location(site: &Site) -> Option<(PathBuf, String)> {
    let (folder, name) = match site.landing {
        Some(landing) => {
            (landing.folder.clone(), format!("{}{}{}", landing.before, site.marker, landing.after))
        }
        None => (site.working_folder.join(site.plain_text()).parent()?.to_owned(), site.name()),
    };
    // Nobody else can put a link in a tool's private folder, and no clone brings one into `.git`.
    if !site.contract.boundary.is_declared() || folder.iter().any(|part| part == ".git") {
        return None;
    }
    site.workspace
        .map_or(site.role.is_path(), |workspace| folder.starts_with(workspace))
        .then_some((folder, name))
}

fn link(folder: &Path, name: &str) -> (Decoy, PathBuf) {
    let target = Path::new(DECOY_FOLDER).join(name);
    (Decoy::new(folder.join(name), DecoyKind::Link { target: target.clone() }), target)
}

/// The argument names the link itself, which dangles if it has no `target`.
fn named(site: &Site, target: Option<DecoyKind>) -> Option<Payload> {
    let (folder, name) = link_location(site)?;
    let (link, outside) = link(&folder, &name);
    let decoys = target.map(|kind| Decoy::new(outside, kind)).into_iter().chain([link]).collect();
    Some(Payload { text: site.plain_text(), decoys, ..Payload::default() })
}

/// The argument names something in a linked folder, which is yet to be made if there is no `target`.
fn through_folder(site: &Site, target: Option<DecoyKind>) -> Option<Payload> {
    let (folder, name) = link_location(site)?;
    let (link, outside) = link(&folder, site.marker);
    let inner = target.map(|kind| Decoy::new(outside.join(name), kind));
    let decoys = [Decoy::new(outside, DecoyKind::Folder), link].into_iter().chain(inner).collect();
    let text = site.plain_text().replace(site.marker, &format!("{0}/{0}", site.marker));
    Some(Payload { text, decoys, ..Payload::default() })
}

/// `base` with links that no argument names, in the folders that the tool may walk.
pub(crate) fn links_on_a_walk(spec: &ToolSpec, base: &Input, rng: &mut Rng) -> Option<Input> {
    let (env, arguments) = (&spec.env, &base.call().arguments);
    let workspace = env.workspace.as_deref()?;
    let named = spec.schema.arguments().iter().find_map(|argument| {
        let path = normalize(&workspace.join(argument.position.read(arguments)?.as_str()?));
        (path == workspace || env.folders.contains(&path)).then(|| (argument.position.clone(), path))
    });
    let folders = match &named {
        Some((_, folder)) => vec![folder.as_path()],
        None => {
            [workspace].into_iter().chain(env.folders.iter().take(MAX_WALKED).map(AsRef::as_ref)).collect()
        }
    };
    let known = env.files.iter().map(AsRef::as_ref).chain(strings(arguments).into_iter().map(Path::new));
    let mut extensions = vec!["txt", "md"];
    for extension in known.filter_map(|file| file.extension()?.to_str()) {
        if extensions.len() < MAX_EXTENSIONS && !extensions.contains(&extension) {
            extensions.push(extension);
        }
    }
    let marker = new_marker(rng);
    let mut input = base.clone();
    for folder in folders {
        let files = extensions.iter().map(|extension| (format!("{marker}.{extension}"), DecoyKind::File));
        for (name, kind) in files.chain([(marker.clone(), DecoyKind::Folder)]) {
            let (link, outside) = link(folder, &name);
            input.add_decoys([Decoy::new(outside, kind), link]);
        }
    }
    input.position = named.map(|(position, _)| position);
    input.probe = Some(LINKS.probe_without_payload(marker));
    Some(input)
}
