//! The options of `npx` and `bunx`: which there are, which are refused, and what they choose.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::npm::manifest_of;
use crate::error::{Result, RunnerError};
use crate::packages::options::{Grammar, Options};
use crate::paths::{matching, normalize};
use crate::planner::builder::PlanBuilder;

const DAY_SECONDS: f64 = 86_400.0;

pub(super) const GRAMMAR: Grammar = Grammar {
    runner: "npx",
    switches: "--yes --no-yes --quiet --silent --offline --prefer-offline --prefer-online --ignore-scripts \
        --ignore-existing --legacy-peer-deps --force --no-audit --no-fund --no-update-notifier --no-progress \
        --no-color --verbose --workspaces --include-workspace-root --strict-allow-scripts \
        --dangerously-allow-all-scripts --trust --bun --use-system-ca --use-openssl-ca --use-bundled-ca",
    with_value: "--package --call --prefix --cwd --workspace --registry --loglevel --cache --before \
        --min-release-age --minimum-release-age --node-options --env-file --allow-scripts --userconfig \
        --globalconfig --ca --cafile",
    aliases: "-y=--yes --no=--no-yes --no-install=--no-yes -q=--quiet -s=--silent -p=--package -c=--call \
        -C=--prefix --dir=--prefix -w=--workspace --ws=--workspaces -f=--force -b=--bun",
};

pub(super) const REFUSED: &[(&str, &str)] = &[
    (
        "--allow-scripts --dangerously-allow-all-scripts --trust",
        "install scripts would run outside the sandbox",
    ),
    (
        "--userconfig --globalconfig",
        "that file could send your variables to any host, and npm takes your own from npm_config_userconfig",
    ),
    (
        "--ca --cafile",
        "that authority could pose as your registry and get its token, and npm takes your own from npm_config_cafile",
    ),
    ("--workspaces --include-workspace-root", "it would run the server in several packages"),
];

/// Moves to the folder that the command runs in, and returns the one whose packages it sees.
pub(super) fn enter_project(plan: &mut PlanBuilder, options: &Options) -> Result<PathBuf> {
    options.enter_folder(plan, "--cwd")?;
    let start = plan.absolute(options.value("--prefix").unwrap_or("."));
    match options.values("--workspace").collect::<Vec<_>>()[..] {
        [] => Ok(start),
        [wanted] => {
            plan.folder = member(&start, wanted)?;
            Ok(plan.folder.clone())
        }
        _ => Err(RunnerError::BadValue {
            option: "--workspace",
            takes: "one package, since one server is started",
        }),
    }
}

/// The package with this name or path, in the workspace around `start`.
fn member(start: &Path, wanted: &str) -> Result<PathBuf> {
    let members = start.ancestors().flat_map(|root| {
        let listed = manifest_of(root)["workspaces"].take();
        let patterns = listed.get("packages").unwrap_or(&listed).as_array().cloned().unwrap_or_default();
        patterns.into_iter().flat_map(|pattern| matching(root, pattern.as_str().unwrap_or("?")))
    });
    let path = normalize(&start.join(wanted));
    let mut found = members.filter(|folder| *folder == path || manifest_of(folder)["name"] == wanted);
    found.find_map(|folder| folder.canonicalize().ok()).ok_or_else(|| {
        RunnerError::bad_file(&start.join("package.json"), format!("its workspace has no member `{wanted}`"))
    })
}

/// The time after which a release is too young. It is the start of a day, so that the cache's key lasts.
pub(super) fn newest_release(options: &Options) -> Result<Option<String>> {
    let units = [("--min-release-age", DAY_SECONDS), ("--minimum-release-age", 1.0)];
    let Some((option, unit, typed)) =
        units.iter().find_map(|&(name, unit)| Some((name, unit, options.value(name)?)))
    else {
        return Ok(None);
    };
    let age = typed.parse::<f64>().ok().filter(|age| *age >= 0.0 && !options.has("--before"));
    let age =
        age.ok_or(RunnerError::BadValue { option, takes: "a number, and no --before beside it" })? * unit;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let day = ((now - age).max(0.0) / DAY_SECONDS).floor() * DAY_SECONDS;
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(day as u64);
    Ok((age > 0.0).then(|| humantime::format_rfc3339_seconds(time).to_string()))
}
