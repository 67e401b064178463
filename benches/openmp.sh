#!/bin/sh
# What calicore adds to OpenMP's constructs. usage: openmp.sh STAGE, from the top of the checkout.
set -eu
stage=$1
echo '#include <omp-tools.h>' | clang -fopenmp -x c -E - >/dev/null 2>&1 || {
    echo "OpenMP: skipped, as there is no clang with LLVM's runtime"
    exit
}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
clang -O2 -g -Wall -Wextra -Werror -fopenmp benches/openmp.c -o "$folder/openmp" \
    -I"$stage/include" -L"$stage/lib" -Wl,-rpath,"$stage/lib" -lcaliper
cd "$folder"

# usage: run LABEL VARIABLE...
run() {
    label=$1
    shift
    # Two spinning threads that share a core would take minutes.
    env "$@" timeout 1 ./openmp 2>report | awk -v name="$label" '
        function shown(ns) { return ns == "" ? "(no idle cores)" : ns " ns" }
        { one = $1; two = $2 }
        END { printf "  %-44s %16s %16s\n", name, shown(one), shown(two) }'
}

echo "An empty OpenMP loop on one thread, and an empty parallel loop on two"
run 'OMP_TOOL=disabled' OMP_TOOL=disabled
run 'no config' CALI_CONFIG=
run 'runtime-report, without OpenMP' CALI_CONFIG=runtime-report
run 'CALI_USE_OMPT=1, no config' CALI_USE_OMPT=1
run 'openmp-report' CALI_CONFIG=openmp-report
run 'openmp-report,show_threads' CALI_CONFIG=openmp-report,show_threads
run 'event-trace,trace.openmp' CALI_CONFIG=event-trace,trace.openmp
