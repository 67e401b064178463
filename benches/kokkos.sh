#!/bin/sh
# What calicore adds to a kernel of Kokkos, also as a range of a tool that does nothing. usage: kokkos.sh STAGE, from the top of the checkout.
set -eu
stage=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cc -O2 -g -Wall -Wextra -Werror benches/kokkos.c -o "$folder/kokkos" -L"$stage/lib" -Wl,-rpath,"$stage/lib" -lcaliper
cd "$folder"
echo 'int InitializeInjectionNvtx2(void *tables) { return tables != 0; }' | cc -shared -fPIC -x c - -o idle.so

# usage: kernel CONFIG
kernel() {
    NVTX_INJECTION64_PATH=./idle.so CALI_CONFIG=$1 ./kokkos 2>report |
        awk -v name="${1:-no config}" '$1 == "added" { printf "  %-44s %5.1f ns = %.2f of %.1f ns\n", name, $2, $2 / $3, $3 }'
}

echo 'Added to a kernel of Kokkos, against two clock_gettime calls in the same run'
kernel ''
kernel runtime-report
kernel runtime-report,profile.kokkos
kernel nvtx,profile.kokkos
