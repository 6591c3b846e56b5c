# shellcheck shell=bash
# What the presets' shell scripts share.

here=${BASH_SOURCE[0]%/*}

# Takes samrun's stand-ins off PATH, and sets `real` to the program that this one stands in for.
step_aside() {
    PATH=:$PATH:
    PATH=${PATH//":$here/bin:"/:}
    PATH=${PATH#:}
    PATH=${PATH%:}
    # shellcheck disable=SC2034 # The caller runs it.
    real=${SAMRUN_TESTS_PROGRAM:-${0##*/}}
    unset SAMRUN_TESTS_PROGRAM
}

# Whether the first argument is among the others.
is_among() {
    local word
    for word in "${@:2}"; do
        [[ $word == "$1" ]] && return
    done
    return 1
}

# Sets `suite` to a key made of the arguments, and `results` to a new file in which it begins.
# `output` is a file for the runner's own words.
begin_suite() {
    local title=$1
    suite="${*:2}"
    suite=${suite//[$'\t\r\n']/ }
    results=$(mktemp "$here/results/XXXXXXXX") || exit
    output=$here/${results##*/}.output
    printf 'suite\t%s\t%s\n' "$suite" "$title" >"$results"
}

# Prints the last field of the selection's lines of this kind, for `suite`.
selected() {
    KIND=$1 SUITE=$suite awk -F '\t' \
        '$1 == ENVIRON["KIND"] && $2 == ENVIRON["SUITE"] { print $NF }' "$here/selection"
}

# Whether all tests of `suite` are known, and none is left to run.
is_finished() {
    [[ -n $(selected known) && -z $(selected run) ]]
}

# Runs a command with its standard output copied to `output`.
copy_output() {
    local copier status tries
    exec 9> >(tee -a "$output")
    copier=$!
    "$@" >&9 9>&-
    status=$?
    exec 9>&-

    # A process that a test left behind may hold the pipe open for good.
    for ((tries = 0; tries < 500; tries++)); do
        kill -0 "$copier" 2>/dev/null || break
        sleep 0.01
    done
    return "$status"
}

# Runs an awk program on `output`, without its colours, and appends what it prints to `results`.
read_output() {
    SUITE=$suite LC_ALL=C awk -v 'OFS=\t' '{ gsub(/\033\[[0-9;]*m|\033\(B|\r/, "") }'"$1" \
        "${@:2}" "$output" >>"$results"
}
