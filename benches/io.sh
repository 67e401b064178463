#!/bin/sh
# What calicore adds to a write. usage: io.sh STAGE, from the top of the checkout.
set -eu
stage=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cc -O2 -g -Wall -Wextra -Werror -I"$stage/include" benches/io.c -o "$folder/io" \
    -L"$stage/lib" -Wl,-rpath,"$stage/lib" -lcaliper -ldl
cd "$folder"

# usage: writes LABEL CONFIG [CALLS]
writes() {
    CALI_CONFIG=$2 ./io "${3:-5000}" 2>report |
        awk -v name="$1" '$1 == "added" { printf "  %-52s %6.1f ns, to %.0f ns\n", name, $2, $3 }'
}

echo 'Added to a write of one byte to /dev/null'
writes 'no config' ''
writes 'runtime-report' runtime-report
writes 'runtime-report,io.bytes (target: 60 ns)' runtime-report,io.bytes
writes 'runtime-report,io.write.bandwidth (target: 60 ns)' runtime-report,io.write.bandwidth
writes 'event-trace,trace.io' event-trace,trace.io,output=trace.cali 1000
