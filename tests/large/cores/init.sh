#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. Each run's folder goes to the second serial port, as one line.
/bin/busybox --install -s /bin
export PATH=/bin:/opt/bin HOME=/tmp
mount -t devtmpfs none /dev
mount -t proc none /proc
mount -t sysfs none /sys
mount -t tmpfs none /tmp
# The kernel's own default; Debian's is 3.
echo 2 >/proc/sys/kernel/perf_event_paranoid
cpus=$(nproc)
some=$((cpus % 16 == 0 && cpus > 16 ? 16 : 2))
cd /tmp || exit

seconds() { cut -d. -f1 /proc/uptime; }
echo "Linux $(uname -r) with $cpus CPUs after $(seconds) s; ulimit -l $(ulimit -l), ulimit -n $(ulimit -n) of $(ulimit -Hn)"

# run WHAT RANKS bound|unbound CONFIG [LAUNCHER...]
run() {
    local what="$1" ranks="$2" binding="$3" config="$4" name="$1-$2-$3" start
    shift 4
    start=$(seconds)
    mkdir -m 777 "$name"
    cp plan "$name"
    calicore topology --ranks "$ranks" -P "$config" >"$name/share"
    (cd "$name" && CALI_CONFIG=$config launch "$ranks" "$binding" "$@" team $((cpus / ranks)) "$binding" "$what")
    echo "$? $(($(seconds) - start))" >"$name/outcome"
    echo "$name: status and seconds: $(cat "$name/outcome")"
    { tar -cz "$name" | base64 -w 0 && echo; } >/dev/ttyS1
    rm -r "$name"
}

samples='sample-profile(callpath,sample.by=core,output=samples.cali'
# All of a run's faults come at once, and their records have to fit in the rings.
faults="$samples,sample.event=page-faults,sample.period=16,sample.stack=4096)"
clock="$samples,sample.frequency=2000)"
groups="$clock,topdown-report(topdown.model=/opt/page-faults.toml,topdown.functions=true,counters=faults,output=topdown)"

calicore topology -P "$clock" | tee plan
run clock 1 bound "$clock" calicore run --
for ranks in "$cpus" "$some" 1; do
    run faults "$ranks" bound "$faults"
    run groups "$ranks" bound "$groups"
    run faults "$ranks" unbound "$faults"
done
reboot -f
