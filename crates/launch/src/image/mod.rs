//! Plans for `docker run IMAGE`: the image is unpacked, and becomes the sandbox's root. No engine runs it.

mod archive;
mod layer;
mod source;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toolcanary_text::pattern;

use crate::error::{LaunchError, RunnerError};
use crate::packages::options::{Grammar, Options};
use crate::paths::{Resolved, children, name_of, normalize, text_of};
use crate::plan::Plan;
use crate::planner::builder::PlanBuilder;
use crate::planner::command::add_path_word;
use crate::planner::runtime::Runtimes;
use crate::request::LaunchRequest;

/// All but the first five with a value are about isolation, which the sandbox has its own way of giving.
const GRAMMAR: Grammar = Grammar {
    runner: "docker run",
    switches: "--interactive --tty --rm --init --read-only --quiet --privileged --no-healthcheck --sig-proxy",
    with_value: "--env --entrypoint --workdir --volume --mount --env-file --name --network --publish --user --pull \
                 --platform --label --hostname --add-host --cap-drop --cap-add --security-opt --memory --cpus --pids-limit \
                 --tmpfs --shm-size --log-driver --stop-signal --dns --ipc --userns --ulimit --group-add",
    aliases: "-i=--interactive -t=--tty -q=--quiet -e=--env -w=--workdir -v=--volume -p=--publish -u=--user -l=--label \
              -h=--hostname -m=--memory --net=--network",
};
const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The part of an image's config that says how to start it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Config {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    env: Option<Vec<String>>,
    working_dir: Option<String>,
}

/// `None` if the command starts no container.
pub(crate) fn plan(request: &LaunchRequest, runtimes: Runtimes) -> Result<Option<Plan>, LaunchError> {
    let Some((first, words)) = request.command.split_first() else { return Ok(None) };
    let Some(engine) =
        ["docker", "podman", "nerdctl"].into_iter().find(|it| *it == name_of(Path::new(first)))
    else {
        return Ok(None);
    };
    let words = words.strip_prefix(&["container".to_owned()]).unwrap_or(words);
    let Some((options, words)) = Options::after_verbs(&GRAMMAR, words, &["run"])? else { return Ok(None) };
    let (image, arguments) = words.split_first().ok_or(RunnerError::NothingToRun)?;
    let mut builder = PlanBuilder::new(*request, runtimes);
    for path in request.mounts {
        builder.add_user_mount(path)?;
    }
    let volumes = add_volumes(&mut builder, &options);
    if options.has("--env-file") {
        builder.warn(
            "the values in --env-file stay out of the sandbox; give the server its variables with --env"
                .to_owned(),
        );
    }
    let copy = source::fetch(&mut builder, engine, image)?;
    let config: Config = serde_json::from_str(&text_of(&copy.join(archive::CONFIG))).unwrap_or_default();

    let entrypoint = options.value("--entrypoint").map(|it| vec![it.to_owned()]);
    let rest = if arguments.is_empty() && entrypoint.is_none() {
        config.cmd.unwrap_or_default()
    } else {
        arguments.to_vec()
    };
    let argv: Vec<String> = entrypoint
        .or(config.entrypoint)
        .into_iter()
        .flatten()
        .filter(|it| !it.is_empty())
        .chain(rest)
        .collect();
    if argv.is_empty() {
        return Err(RunnerError::NothingToRun.into());
    }
    let mut plan = builder.finish(argv);
    let own = config.env.iter().flatten().filter_map(|it| it.split_once('='));
    let own = own.filter(|(name, _)| !request.given_env.contains_key(*name) && *name != "HOME");
    let variables = own.chain(options.values("--env").filter_map(|it| it.split_once('=')));
    plan.env = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    plan.search_path =
        plan.env.get("PATH").map_or(USUAL_PATH, String::as_str).split(':').map(Into::into).collect();
    plan.folder = normalize(
        &Path::new("/").join(options.value("--workdir").or(config.working_dir.as_deref()).unwrap_or("/")),
    );
    plan.links.extend(volumes);
    let root = copy.join(archive::ROOT);
    plan.own_code = own_code(&plan, &root);
    Ok(Some(Plan { root: Some(root), ..plan }))
}

/// Shows each folder of the host that the command names, as any argument's is. Returns the links to them.
fn add_volumes(plan: &mut PlanBuilder, options: &Options) -> Vec<(PathBuf, PathBuf)> {
    let short = options.values("--volume").filter_map(|it| it.split(':').next().zip(it.split(':').nth(1)));
    let long = options.values("--mount").filter_map(|text| {
        let field = |names: &[&str]| {
            text.split(',').filter_map(|it| it.split_once('=')).find(|(name, _)| names.contains(name))
        };
        Some((field(&["source", "src"])?.1, field(&["target", "destination", "dst"])?.1))
    });
    let mut links = Vec::new();
    // Any other source is the name of a volume, which starts empty.
    for (host, inside) in
        short.chain(long).filter(|(host, inside)| host.starts_with(['/', '.']) && inside.starts_with('/'))
    {
        let (host, inside) = (add_path_word(plan, host, None), normalize(Path::new(inside)));
        let shown = Path::new(&host).canonicalize().ok().filter(|real| plan.shows(real) && *real != inside);
        links.extend(shown.map(|real| (inside, real)));
    }
    links
}

/// The working folder, and the packages that the command's first words name, as paths of the host.
fn own_code(plan: &Plan, root: &Path) -> Vec<PathBuf> {
    let on_host = |path: &Path| Resolved::within(root, path);
    let mut found = Vec::from_iter(on_host(&plan.folder).filter(|it| it != root));
    for word in plan.argv.iter().take(4) {
        let file = [&plan.folder]
            .into_iter()
            .chain(&plan.search_path)
            .find_map(|folder| on_host(&folder.join(word)).filter(|it| it.is_file()));
        let has_manifest = |folder: &&Path| folder.join("package.json").is_file();
        let package =
            file.as_deref().and_then(|file| file.ancestors().take_while(|it| *it != root).find(has_manifest));
        found.extend(package.map(Path::to_owned));
        // A Python program is a few lines that import its package, which `-m` names directly.
        let script = file
            .as_deref()
            .filter(|it| it.metadata().is_ok_and(|it| it.len() < 1000))
            .map(text_of)
            .unwrap_or_default();
        let module = pattern!(r"(?m)^from (\w+)[\w.]* import")
            .captures(&script)
            .map_or(word.as_str(), |it| it.extract::<1>().1[0]);
        let name = module.split('.').next().filter(|it| pattern!(r"^\w+$").is_match(it));
        for library in plan
            .search_path
            .iter()
            .filter_map(|bin| on_host(&bin.with_file_name("lib")))
            .flat_map(|it| children(&it))
        {
            let inside = Path::new("/").join(library.strip_prefix(root).unwrap_or(&library));
            found.extend(name.and_then(|name| on_host(&inside.join("site-packages").join(name))));
        }
    }
    found
}
