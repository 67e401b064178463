#!/bin/sh
# What calicore adds to a malloc and free pair. usage: memory.sh STAGE, from the top of the checkout.
set -eu
stage=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cc -O2 -g -Wall -Wextra -Werror -pthread -fPIC -pie benches/memory.c -o "$folder/memory" -I"$stage/include" \
    -L"$stage/lib" -Wl,-rpath,"$stage/lib" -lcaliper -lstdc++ -ldl
cd "$folder"

# usage: pair LABEL CONFIG SHAPE THREADS
pair() {
    CALI_CONFIG=$2 ./memory "$3" "$4" 2>report |
        awk -v name="$1" '$1 == "added" { printf "  %-44s %5.1f ns to %.1f ns\n", name, $2, $3 }'
    case $2 in *mem.* | *alloc.*) grep -q 'Mem HWM' report || { cat report && exit 1; } ;; esac
}

echo 'Added to a malloc and free pair, against the plain pair in the same run'
pair 'no config' '' malloc 1
pair 'runtime-report' runtime-report malloc 1
pair 'mem.highwatermark (target: 60 ns)' runtime-report,mem.highwatermark malloc 1
pair 'alloc.stats (target: 60 ns)' runtime-report,alloc.stats malloc 1
pair 'alloc.stats, 4,096 live blocks of many sizes' runtime-report,alloc.stats mixed 1
pair 'alloc.stats, new and delete' runtime-report,alloc.stats new 1
pair 'alloc.stats, 4 threads in one region' runtime-report,alloc.stats malloc 4
