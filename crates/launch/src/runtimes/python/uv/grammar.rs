//! The options of `uv run` and `uvx`. Those about building need no effect, since nothing is built.

use crate::error::{Result, RunnerError};
use crate::packages::options::{Grammar, Options};

pub(super) const GRAMMAR: Grammar = Grammar {
    runner: "uv",
    switches: "--module --script --no-project --isolated --active --no-active --no-sync --locked --no-locked \
        --frozen --no-frozen --exact --inexact --offline --no-offline --all-extras --no-all-extras --no-dev --dev \
        --only-dev --all-groups --no-default-groups --all-packages --editable --no-editable --no-sources \
        --no-env-file --no-index --upgrade --no-upgrade --refresh --no-refresh --reinstall --no-reinstall \
        --no-cache --build --no-build --binary --no-binary --build-isolation --no-build-isolation \
        --require-build-hashes --no-require-build-hashes --lfs --compile-bytecode --no-compile-bytecode \
        --no-installer-metadata --show-resolution --quiet --verbose --no-progress --no-color --no-config \
        --native-tls --system-certs --no-system-certs --managed-python --no-managed-python \
        --allow-python-downloads --no-python-downloads --preview --no-preview --pre",
    with_value: "--from --with --with-editable --with-requirements --constraints --build-constraints --overrides \
        --python --python-platform --python-preference --directory --project --package --extra --no-extra \
        --group --no-group --only-group --env-file --index --default-index --index-url --extra-index-url \
        --find-links --index-strategy --allow-insecure-host --tls-ca-store --keyring-provider --torch-backend \
        --prerelease --prerelease-package --resolution --fork-strategy --exclude-newer --exclude-newer-package \
        --upgrade-package --upgrade-group --refresh-package --reinstall-package --no-editable-package \
        --no-sources-package --config-setting --config-settings-package --no-build-package --no-binary-package \
        --no-build-isolation-package --link-mode --cache-dir --config-file --color --preview-features \
        --max-recursion-depth",
    aliases: "-m=--module -s=--script --gui-script=--script -w=--with -p=--python -c=--constraints \
        --constraint=--constraints -b=--build-constraints --build-constraint=--build-constraints \
        --override=--overrides -i=--index-url -f=--find-links --trusted-host=--allow-insecure-host -U=--upgrade \
        -P=--upgrade-package --force-reinstall=--reinstall -C=--config-setting --config-settings=--config-setting \
        -n=--no-cache --no-cache-dir=--no-cache -q=--quiet -v=--verbose --spec=--from --no-workspace=--no-project",
};

const REFUSED: &[(&str, &str)] = &[
    (
        "--no-binary --no-binary-package",
        "building from source would run a package's code outside the sandbox",
    ),
    (
        "--config-file",
        "that file could name hosts and programs for uv, which takes your own from UV_CONFIG_FILE",
    ),
];

pub(super) fn refuse_options(options: &Options) -> Result<()> {
    options.refuse(REFUSED)?;
    let refuse =
        |option: &str, because| Err(RunnerError::RefusedOption { option: option.to_owned(), because });
    if options.values("--keyring-provider").any(|provider| provider != "disabled") {
        return refuse(
            "--keyring-provider",
            "it would run a program outside the sandbox to fetch your passwords",
        );
    }
    if options.values("--torch-backend").any(|backend| backend == "auto") {
        return refuse(
            "--torch-backend auto",
            "it would run a driver's program to choose a GPU that the sandbox lacks",
        );
    }
    Ok(())
}
