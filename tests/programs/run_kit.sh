#!/bin/sh
# Runs the test programs that lie beside this script: run.sh RESULTS
#
# It needs a GPU and its driver, and no compiler. Each line of `jobs` is a name and a command, whose
# output, status and profiles go to RESULTS/NAME. JOBS says how many run at once.
set -eu
KIT=$(cd "$(dirname "$0")" && pwd)

if [ "${1-}" = --job ]; then
    mkdir "$2"
    cd "$2"
    shift 2
    status=0
    timeout --kill-after=5 "${LIMIT:-300}" "$@" >stdout 2>stderr </dev/null || status=$?
    echo "$status" >status
    exit
fi

mkdir -p "${1:?give the directory for the results}"
cd "$1"
if [ -n "$(ls -A)" ]; then
    echo "$1 is not empty" >&2
    exit 1
fi
unset LLVM_PROFILE_FILE LLVM_PROFILE_VERBOSE GPUPGO_LOG GPUPGO_PERIOD GPUPGO_TIMEOUT
export KIT PATH="$KIT:$PATH" LD_LIBRARY_PATH="$KIT${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
xargs -P "${JOBS:-4}" -L 1 "$KIT/run.sh" --job <"$KIT/jobs"
echo "ran $(wc -l <"$KIT/jobs") programs"
