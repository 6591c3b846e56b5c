#!/usr/bin/env bash
# Commits under the pre-commit framework. Takes the hooks' manifest, and starts in an empty HOME.
set -euo pipefail

git config --global user.name Tester
git config --global user.email tester@example.invalid
git init -q hooks
cp "$1" hooks/
git -C hooks add .
git -C hooks commit -qm hooks

git init -q repo
cd repo
cat >.pre-commit-config.yaml <<END
repos:
  - repo: $HOME/hooks
    rev: $(git -C ../hooks rev-parse HEAD)
    hooks: [{id: samrun-gate, exclude: ^vendor/}]
END
printf '[gate]\ncommands = ["echo ran >> ~/runs; test -f needed"]\n' >samrun.toml
echo text | tee needed other >~/log
git add .
git commit -qm start
pre-commit install --hook-type pre-commit --hook-type commit-msg >~/log

# expect WHAT EXIT RUNS COMMAND...: the command exits so, and the gate's command ran that often.
expect() {
  local what=$1 wanted="exit $2, $3 runs" status=0
  shift 3
  : >~/runs
  "$@" >~/log 2>&1 || status=$?
  local found
  found="exit $status, $(grep -c . ~/runs || true) runs"
  if [ "$found" != "$wanted" ]; then
    cat ~/log
    echo "$what: $found, not $wanted" >&2
    exit 1
  fi
  git reset -q --hard
  echo "ok: $what"
}

git rm -q needed
expect "a commit that only deletes" 1 1 git commit -m deletion

rm needed
echo more >>other
expect "a deletion under commit -a" 1 1 git commit -am deletion

echo '<<<<<<< ours' >./--help
git add .
expect "a name that looks like a flag" 1 0 git commit -m flag

mkdir vendor
: >vendor/empty.md
git add .
expect "a file that the framework excludes" 0 1 git commit -m excluded

for number in $(seq 1500); do
  echo text >"$(printf '%0200d' "$number")"
done
git add .
expect "more names than one command line holds" 0 1 git commit -m many

: >empty.md
git add .
git commit -qnm unchecked
expect "all files, with nothing staged" 1 1 pre-commit run --all-files
