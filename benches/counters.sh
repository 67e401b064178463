#!/bin/sh
# The cost of a transition with counters. usage: counters.sh PREFIX, from the top of the checkout.
set -eu
prefix=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
${CC:-cc} -O2 -g -Wall -Wextra -Werror benches/counted.c -o "$folder/counted" \
    -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lcaliper

# usage: transition LABEL CONFIG GROUP...
transition() {
    label=$1 config=$2
    shift 2
    CALI_CONFIG=$config,output=/dev/null "$folder/counted" "$@" |
        awk -v name="$label" '{ printf "  %-44s %6.0f ns = %.2f of %.0f ns\n", name, $1, $1 / $2, $2 }'
}

echo 'A transition with counters, against the bare group reads that it needs in the same run (target: 1.3)'
transition 'topdown-report, a model of page faults' topdown-report,topdown.model=topdown/tests/data/page-faults.toml 2,5,6
transition 'runtime-report, two counters' runtime-report,counters=page-faults,minor-faults 2,5
