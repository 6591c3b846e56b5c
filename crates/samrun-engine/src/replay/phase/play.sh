# Plays the recorded attempts that lie beside this file, each in a numbered folder, in the current
# repository. A scenario made by `samrun replay --scenario` reads it with `.`.
# shellcheck shell=bash

attempts=${BASH_SOURCE[0]%/*}

# Does what attempt $1 did, and ends the shell as it ended.
play() {
  attempt=$attempts/$1
  echo "$1" >"$TMPDIR/played"
  # shellcheck source=/dev/null
  . "$attempt/play.sh"
}

# Prints what the gate's commands and the commit's hooks printed for the last attempt, and fails if
# one of them did.
play_gate() {
  attempt=$attempts/$(cat "$TMPDIR/played")
  if [ -e "$attempt/gate" ]; then
    cat "$attempt/gate"
  fi
  [ ! -e "$attempt/gate-refused" ]
}

unrecorded() {
  echo "attempt $SAMRUN_ATTEMPT of $SAMRUN_TASK is not in the recording" >&2
  exit 1
}

# Removes the path $1, and any file or link that stands where it needs a folder. So nothing is
# written or removed through a link.
remove() {
  local folder=. rest=$1
  while [[ $rest == */* ]]; do
    folder+=/${rest%%/*}
    rest=${rest#*/}
    if [ -L "$folder" ] || [ ! -d "$folder" ]; then
      rm -f "$folder"
      return
    fi
  done
  if [ -L "./$1" ] || [ -e "./$1" ]; then
    rm -rf "./$1"
  fi
}

make_room() {
  remove "$1"
  if [[ $1 == */* && ! -d ./${1%/*} ]]; then
    mkdir -p "./${1%/*}"
  fi
}

# Gives the path $1 the bytes of the attempt's file $2.
write() {
  make_room "$1"
  cat "$attempt/$2" >"./$1"
}

write_executable() {
  write "$@"
  chmod +x "./$1"
}

# Makes the path $1 a link to $2.
link() {
  make_room "$1"
  ln -s -- "$2" "./$1"
}

commit_all() {
  git add --all
  git commit --quiet --allow-empty --message "The task's own commit"
}

# Stands in for whatever kept the real phase from being undone, such as a push or a lock.
block_rollback() {
  GIT_AUTHOR_EMAIL=other@example.invalid GIT_COMMITTER_EMAIL=other@example.invalid \
    git commit --quiet --allow-empty --message "Stands in for what stopped the rollback"
}

# Fails with the code $1, for a cause that is not in the files, such as a time limit. $2 says which.
fail_with() {
  printf '%s\n' "$1" "$2" >"$SAMRUN_ERROR_FILE"
  exit 1
}
