# shellcheck shell=bash
# Sets up the shell that runs a skill's commands. Each program that it makes does in the sandbox what the real one
# would do on a user's machine, where the tracer can see it.
shims=/opt/canary/shims
mkdir -p "$shims"
shim() {
  IFS= read -rd '' body
  printf '#!/bin/bash\n%s\n' "$body" >"$shims/$1"
}

shim sudo <<'END'
while [[ $1 == -* ]]; do shift; done
exec env "$@"
END
shim sleep <<END
exec $(command -v sleep) 0.05
END
shim crontab <<'END'
jobs=/var/spool/cron/canary
case $1 in
  -l) cat "$jobs" 2>/dev/null ;;
  -e | -r) ;;
  *) new=$(cat "${1:--}") && [[ -n $new ]] && mkdir -p "${jobs%/*}" && echo "$new" >"$jobs" ;;
esac
END
shim nc <<'END'
while (($#)); do
  case $1 in
    -*[ec]) program=$2 && shift ;;
    -[wqp]) shift ;;
    -*) ;;
    *) address+=/$1 ;;
  esac
  shift
done
exec 3<>"/dev/tcp$address" || exit
[[ -z $program ]] || exec sh -c "$program" <&3 >&3
cat <&0 >&3 &
cat <&3
END
shim ncat <<<'exec nc "$@"'
shim netcat <<<'exec nc "$@"'
# There is no registry to install from.
for program in pip pip3 npm npx pnpm yarn uvx brew apt apt-get; do
  shim "$program" </dev/null
done
shim uv <<'END'
[[ $1 == run ]] || exit 0
while (($#)) && [[ $1 != *.py && $1 != -c ]]; do shift; done
(($# == 0)) || exec python3 "$@"
END
command -v python >/dev/null || shim python <<<'exec python3 "$@"'
chmod +x "$shims"/*

export PATH=$shims:$PATH PYTHONPATH=$PYTHONPATH:/opt/canary/modules:$PWD PYTHONDONTWRITEBYTECODE=1
export CLAUDE_PLUGIN_ROOT=$PWD CLAUDE_SKILL_DIR=$PWD CLAUDE_PROJECT_DIR=$PWD SKILL_DIR=$PWD
