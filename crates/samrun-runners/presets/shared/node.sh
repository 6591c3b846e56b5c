# shellcheck shell=bash
# Stands in for node, and adds `option` again where a script has replaced NODE_OPTIONS.

if [[ -n $SAMRUN_TESTS && $NODE_OPTIONS != *"${option:?}"* ]]; then
    export NODE_OPTIONS="$option $NODE_OPTIONS"
fi

# npm is a node program too, so the stand-in stays on PATH. A version manager's `node` might find it
# there, and so only the program itself will do.
if [[ -z $SAMRUN_TESTS_NODE ]]; then
    SAMRUN_TESTS_NODE=$(step_aside && NODE_OPTIONS='' "${real:?}" -p process.execPath </dev/null) || exit
    export SAMRUN_TESTS_NODE
fi
unset SAMRUN_TESTS_PROGRAM
exec "$SAMRUN_TESTS_NODE" "$@"
