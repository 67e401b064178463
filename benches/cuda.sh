#!/bin/sh
# What calicore adds to a kernel's launch, apart from CUPTI's own cost. usage: cuda.sh STAGE, from the top of the checkout.
set -eu
stage=$1
python=${CALICORE_PYTHON:-$stage/../venv/bin/python}
nvidia=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))' 2>/dev/null)/nvidia || true
[ -d "$nvidia/cuda_cupti" ] || {
    echo "CUDA: skipped, as there are no headers; \`make python-tools\` installs them"
    exit
}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cc -O2 -pthread -shared -fPIC tests/programs/cuda/stand_in.c -o "$folder/libcupti.so" \
    -I"$nvidia/cuda_cupti/include" -I"$nvidia/cuda_runtime/include" -Itests/programs/cuda
cc -shared -fPIC tests/programs/cuda/runtime.c -o "$folder/libcuda.so.1"
cc -O2 -g -Wall -Wextra -Werror benches/cuda.c -o "$folder/cuda" -L"$folder" -lcupti \
    -I"$stage/include" -L"$stage/lib" -Wl,-rpath,"$stage/lib" -lcaliper
cd "$folder"

echo 'A launch in the stand-in for CUPTI, and the most memory over 82,000 of them'
for config in '' runtime-report runtime-report,profile.cuda runtime-report,cuda.gputime cuda-activity-report; do
    LD_LIBRARY_PATH=$folder CALI_CONFIG=$config ./cuda 2>report |
        awk -v name="${config:-no config}" '{ printf "  %-44s %5d ns %4d MiB\n", name, $1, $2 }'
done
