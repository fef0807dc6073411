# shellcheck shell=bash
# What the release and the GitHub Action must agree on. Source it after scripts/lib.sh.
# shellcheck disable=SC2154 # That file sets `root`.

version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")

# The Rust target of this machine's release. It fails where there is none.
release_target() {
    local processor
    case $(uname -m) in
    x86_64) processor=x86_64 ;;
    aarch64 | arm64) processor=aarch64 ;;
    *) return 1 ;;
    esac
    case $(uname -s) in
    Linux) echo "$processor-unknown-linux-gnu" ;;
    Darwin) echo "$processor-apple-darwin" ;;
    *) return 1 ;;
    esac
}

archive_name() { echo "toolcanary-$version-$1"; }

if have sha256sum; then sha256=(sha256sum); else sha256=(shasum -a 256); fi

# A digest of all that a build reads. The version alone cannot tell a release from the commits after it.
source_digest() (
    cd "$root" || exit
    # Links are followed, since a runner may have unpacked them as copies.
    find -L Cargo.toml Cargo.lock crates -type f -print0 | LC_ALL=C sort -z | xargs -0 "${sha256[@]}" |
        "${sha256[@]}" | cut -d ' ' -f 1
)

# Has rustup choose a toolchain that is new enough for the rest of the script, if its default is not.
need_recent_rust() {
    need_rust
    local least present
    least=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
    present=$(cargo --version | cut -d ' ' -f 2)
    if ! printf '%s\n' "$least" "$present" | sort -CV && have rustup; then
        rustup toolchain install "$least" --profile minimal --no-self-update
        export RUSTUP_TOOLCHAIN=$least
    fi
}
