#!/bin/sh
# Boots a Linux guest with many CPUs, and profiles programs there as an ordinary user under the kernel's default limits.
#
#   cores.sh PREFIX [CPUS]    CPUS is 384 by default, and a multiple of 4
#
# CORES_RESULTS names a folder in which to keep the guest's files.
set -eu
prefix=$(cd "${1:?usage: cores.sh PREFIX [CPUS]}" && pwd)
cpus=${2:-384}
here=$(cd "$(dirname "$0")" && pwd)
cache=${CARGO_TARGET_DIR:-$here/../../target}/guest
case $cpus in *[!0-9]* | 0*) cpus=1 ;; esac
if [ $((cpus % 4)) != 0 ]; then
    printf 'the guest has 4 sockets, so it cannot have %s CPUs\nhelp: give a multiple of 4\n' "$2" >&2
    exit 2
fi

mkdir -p "$cache"
if ! "$here/cores/prepare.sh" "$cache"; then
    echo 'SKIPPED cores: it needs QEMU 10, a kernel, a static busybox and cpio, and could not get them from Debian'
    exit 0
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
results=${CORES_RESULTS:-$work/results}
root=$work/root
mkdir -p "$results" "$root/bin" "$root/opt/bin" "$root/opt/lib" "$root/dev" "$root/proc" "$root/sys" "$root/tmp"

cp "$cache/busybox" "$root/bin/"
cp "$here/cores/init.sh" "$root/init"
cp "$here/../../topdown/tests/data/page-faults.toml" "$root/opt/"
cp "$prefix/bin/calicore" "$root/opt/bin/"
cp -P "$prefix"/lib/libcal*.so* "$root/opt/lib/"
cc -O2 -Wall -Wextra -Werror "$here/cores/launch.c" -o "$root/bin/launch"
cc -O2 -Wall -Wextra -Werror -shared -fPIC "$here/cores/slow_clock.c" -o "$work/slow_clock.so" -ldl
cc -O2 -Wall -Wextra -Werror -pthread "$here/cores/team.c" -o "$root/bin/team" \
    -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,/opt/lib -lcaliper
ldd "$prefix/bin/calicore" "$prefix/lib/libcaliper.so" | grep -o '[[:space:]]/[^ ]*' | sort -u | xargs cp -L --parents -t "$root"
chmod -R a+rX "$root"
(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd"

# A NUMA node for each socket.
set --
for node in 0 1 2 3; do
    set -- "$@" -object "memory-backend-ram,id=m$node,size=$((256 + 3 * cpus))M" \
        -numa "node,memdev=m$node,cpus=$((node * cpus / 4))-$(((node + 1) * cpus / 4 - 1))"
done
options='console=ttyS0 quiet panic=-1 mitigations=off nowatchdog rcupdate.rcu_cpu_stall_suppress=1 tsc=reliable'
# As an AMD processor, QEMU's has APIC ids of 8 bits, and the kernel takes CPUs of different sockets for neighbours.
echo "Booting $cpus emulated CPUs"
timeout --foreground 14400 env LD_PRELOAD="$work/slow_clock.so" qemu-system-x86_64 -accel tcg,thread=multi -M q35,pic=off,hpet=off \
    -cpu qemu64,vendor=GenuineIntel,+arat,+x2apic,+rdtscp,+sse4.2,+sse4.1,+ssse3,+popcnt -smp "$cpus,sockets=4,threads=1" \
    -m "$((1024 + 12 * cpus))M" "$@" -device intel-iommu,intremap=on,eim=on \
    -nodefaults -nic none -display none -serial stdio -serial "file:$results/archives" -no-reboot \
    -kernel "$cache/vmlinuz" -initrd "$work/initrd" -append "$options lpj=4000000 no_timer_check numa_balancing=disable" \
    </dev/null || echo 'The guest did not end by itself'

tr -d '\r' <"$results/archives" | while read -r archive; do
    echo "$archive" | base64 -d | tar -xz -C "$results"
done
python3 "$here/cores/check.py" "$prefix/bin/cali-query" "$results" "$cpus"
