#!/bin/sh
# Runs the crates that have unsafe code under AddressSanitizer, and the regions under ThreadSanitizer.
#
#   sanitizers.sh PREFIX [PART...]    the parts are programs, units and threads; all by default
#
# PREFIX gives the commands that read the profiles. The library is built again, instrumented and unoptimized.
set -eu
prefix=$(cd "${1:?usage: sanitizers.sh PREFIX [programs] [units] [threads]}" && pwd)
shift
[ $# != 0 ] || set -- programs units threads
cd "$(dirname "$0")/../.."
target=${CARGO_TARGET_DIR:-$PWD/target}
host=$(rustc -vV | sed -n 's/^host: //p')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
# The tests run their programs as another user.
chmod 755 "$work"
umask 022

# Regions and attributes are never freed, by design.
export ASAN_OPTIONS=detect_leaks=0

# Whether an empty program builds and runs under a sanitizer. Reports a skip if not.
is_available() {
    echo 'fn main() {}' | RUSTC_BOOTSTRAP=1 rustc -Zsanitizer="$1" -Cunsafe-allow-abi-mismatch=sanitizer -o "$work/probe" - &&
        "$work/probe" && return
    echo "SKIPPED sanitizers: this toolchain or kernel has no $1 sanitizer"
    return 1
}

# instrumented SANITIZER COMMAND ARGUMENT...: cargo. With --target, build scripts stay as they are.
instrumented() {
    sanitizer=$1 command=$2
    shift 2
    RUSTFLAGS="-Zsanitizer=$sanitizer -Cforce-frame-pointers=yes -Cunsafe-allow-abi-mismatch=sanitizer" \
        RUSTC_BOOTSTRAP=1 CARGO_TARGET_DIR=$target/$sanitizer CARGO_PROFILE_DEV_DEBUG=line-tables-only \
        nice cargo "$command" --locked --no-default-features --target "$host" "$@"
}

programs() {
    instrumented address build --package calicore-bindings --features system-allocator
    cp -R "$prefix/." "$work/prefix"
    chmod -R a+rX "$work/prefix"
    # Every report would read its lines, which is slow under the sanitizer.
    objcopy --strip-debug "$target/address/$host/debug/libcaliper.so" "$work/prefix/lib/libcalicore.so.0"

    # Compilers that link the sanitizer's runtime, which is rustc's own, into each program.
    runtime=$(echo "$(rustc --print target-libdir)"/librustc*_rt.asan.a)
    echo "const char *__asan_default_options(void) { return \"$ASAN_OPTIONS\"; }" | cc -xc -c -fPIC -o "$work/options.o" -
    mkdir "$work/bin"
    for name in cc c++; do
        cat >"$work/bin/$name" <<END
#!/bin/sh
case " \$* " in *' -c '* | *' -shared '* | *' -fsyntax-only '*) exec '$(command -v $name)' "\$@" ;; esac
exec '$(command -v $name)' -Wl,--whole-archive '$runtime' -Wl,--no-whole-archive '$work/options.o' "\$@" -rdynamic -lm -ldl
END
        chmod 755 "$work/bin/$name"
    done

    # The sanitizer is itself a replacement malloc.
    e2e='cargo test --locked --no-default-features --package calicore-tests --test e2e'
    $e2e --no-run
    CALICORE_TEST_PREFIX=$work/prefix PATH=$work/bin:$PATH $e2e -- unharmed:: c_api:: --skip replacement_malloc
}

# The sanitizer's own page faults add to those that the skipped tests count.
units() {
    instrumented address test --no-fail-fast --tests \
        --package calicore-os --package calicore-regions --package calicore-sampler --package calicore-adapters \
        --package calicore-runtime -- \
        --skip groups_that_are_apart_leave --skip another_thread_is_read_whether --skip libpfms_names_are_events \
        --skip each_of_many_threads_counts
}

# The standard library is not instrumented, and the sanitizer knows no fences. So it misjudges the test harness's
# channel, the last drop of an Arc, and a mutex that was waited for, such as the one that `intern` holds.
threads() {
    printf 'race:%s\n' test::event::CompletedTest '^<alloc::sync::Arc<* as core::ops::drop::Drop>::drop$' \
        '<calicore_regions::tree::Key>::intern' >"$work/suppressions"
    export TSAN_OPTIONS="suppressions=$work/suppressions"
    instrumented thread test --tests --package calicore-regions -- --test-threads 1
}

for part; do
    case $part in
    programs) if is_available address; then programs; fi ;;
    units) if is_available address; then units; fi ;;
    threads) if is_available thread; then threads; fi ;;
    *)
        printf 'there is no part %s\nhelp: give programs, units or threads\n' "$part" >&2
        exit 2
        ;;
    esac
done
