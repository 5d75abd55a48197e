#!/usr/bin/env bash
# The steps of action.yml: `plan`, `install` and `run`. Inputs come in variables, so that none is read as shell.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)

# Prints the features to build, and the cache's key. That names them, the runner's image, whose C library the binary
# needs, and this version of the source, which on a runner is no git checkout.
plan() {
  cd "$source"
  local features hash
  read -ra features -d '' <<<"$INPUT_FEATURES" || true
  # With no commands, flow is installed for the job's own steps.
  if [[ $INPUT_COMMANDS =~ test|lock|^[[:space:]]*$ ]]; then
    features+=(runtime)
  fi
  hash=$({
    echo "${features[*]-}"
    getconf GNU_LIBC_VERSION 2>/dev/null || true
    find Cargo.* src cli compiler grammar graph lsp project runtime -type f | sort | git hash-object --stdin-paths
  } | git hash-object --stdin)
  echo "features=${features[*]-}"
  echo "key=${ImageOS:-other}-$hash"
}

# Builds flow unless the cache had it, and prints its folder.
install() {
  local root=$RUNNER_TEMP/flow-action/$PLAN_KEY rust
  if [[ ! -d $root/bin ]]; then
    rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$source/Cargo.toml")
    rustup toolchain install "$rust" --profile minimal --no-self-update >&2
    cargo "+$rust" install --locked --path "$source" --no-default-features --features "$PLAN_FEATURES" \
      --root "$root" --target-dir "$RUNNER_TEMP/flow-build" >&2
  fi
  echo "$root/bin"
}

# Runs every command, even after one has failed.
run() {
  local path command commands paths=() status=0 check=(check)
  while read -r path; do
    [[ -z $path ]] || paths+=("$path")
  done <<<"${INPUT_PATHS:-.}"
  read -ra commands -d '' <<<"$INPUT_COMMANDS" || true
  [[ $INPUT_DENY_WARNINGS != true ]] || check+=(--deny-warnings)
  for command in ${commands[@]+"${commands[@]}"}; do
    case $command in
      check)
        flow "${check[@]}" --format github -- "${paths[@]}" || status=1
        if [[ -n $INPUT_SARIF ]]; then
          mkdir -p -- "$(dirname -- "$INPUT_SARIF")"
          flow check --format sarif -- "${paths[@]}" >"$INPUT_SARIF" || status=1
        fi
        ;;
      fmt | lock) flow "$command" --check -- "${paths[@]}" || status=1 ;;
      test) flow test ${INPUT_JUNIT:+"--junit=$INPUT_JUNIT"} -- "${paths[@]}" || status=1 ;;
      *)
        echo "::error::The commands are check, fmt, test and lock, and not $command."
        status=1
        ;;
    esac
  done
  return "$status"
}

"$1"
