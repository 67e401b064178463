#!/bin/sh
# usage: flush.sh PREFIX. Rank 0's cost of a flush of 2,000 regions a rank, as the ranks grow.
set -eu
prefix=$1
command -v mpicxx.openmpi >/dev/null || { echo 'SKIPPED flush over ranks: Open MPI is not installed'; exit; }
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mpicxx.openmpi -O2 -Wall -Wextra -Werror -DOMPI_SKIP_MPICXX benches/flush.cpp -o "$folder/flush" \
    -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lcaliper

echo 'A flush over all ranks, on rank 0'
for ranks in 2 8 32 128; do
    mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader \
        --mca mpi_yield_when_idle 1 -n "$ranks" "$folder/flush"
done | awk 'NR == 1 { ms = $2; kib = $3 }
    { printf "  %4d ranks  %7.1f ms of CPU, %5.2f of 2 ranks  %6d KiB, %5.2f of 2 ranks\n", $1, $2, $2 / ms, $3, $3 / kib }'
