#!/bin/sh
# Installs what is missing for one purpose: build or test.
set -eu

packages='gcc libc6-dev pkg-config libhwloc-dev'
case "${1:?usage: prepare.sh build|test}" in
    test) packages="$packages g++ gfortran cmake binutils dwz xz-utils lammps lammps-examples libpapi-dev papi-tools libpfm4-dev libclang-dev git shellcheck python3-venv"
        packages="$packages openmpi-bin libopenmpi-dev mpich libmpich-dev python3-mpi4py hpcc chromium npm libdevel-nytprof-perl"
        packages="$packages clang libomp-dev libtrilinos-kokkos-dev" ;;
esac
command -v cargo >/dev/null || packages="$packages curl ca-certificates"

# Modules and package managers other than apt can provide what a build needs.
is_present() {
    case "$1" in
        libhwloc-dev) pkg-config --exists hwloc 2>/dev/null ;;
        libc6-dev) echo '#include <stdio.h>' | cc -E - >/dev/null 2>&1 ;;
        libpapi-dev) echo '#include <papi.h>' | cc ${PAPI_PREFIX:+"-I$PAPI_PREFIX/include"} -E - >/dev/null 2>&1 ;;
        libclang-dev) [ -n "${LIBCLANG_PATH:-}" ] || [ -n "$(find /usr/lib/llvm*/lib /usr/lib64/ -maxdepth 1 -name libclang.so 2>/dev/null)" ] ;;
        libpfm4-dev) echo '#include <perfmon/pfmlib.h>' | cc -E - >/dev/null 2>&1 ;;
        papi-tools) command -v papi_component_avail >/dev/null ;;
        binutils) command -v objcopy >/dev/null ;;
        python3-venv) python3 -c 'import ensurepip' 2>/dev/null ;;
        xz-utils) command -v xz >/dev/null ;;
        lammps) command -v lmp >/dev/null ;;
        lammps-examples) [ -d /usr/share/lammps/examples/melt ] ;;
        openmpi-bin) command -v mpirun.openmpi >/dev/null ;;
        mpich) command -v mpirun.mpich >/dev/null ;;
        libopenmpi-dev) echo '#include <mpi.h>' | mpicc.openmpi -x c -E - >/dev/null 2>&1 ;;
        libmpich-dev) echo '#include <mpi.h>' | mpicc.mpich -x c -E - >/dev/null 2>&1 ;;
        python3-mpi4py) /usr/bin/python3 -c 'import mpi4py' 2>/dev/null ;;
        libdevel-nytprof-perl) [ -f /usr/share/perl5/Devel/NYTProf/flamegraph.pl ] ;;
        libomp-dev) echo '#include <omp-tools.h>' | clang -fopenmp -x c -E - >/dev/null 2>&1 ;;
        libtrilinos-kokkos-dev) [ -f /usr/include/trilinos/Kokkos_Core.hpp ] ;;
        ca-certificates) [ -d /etc/ssl/certs ] ;;
        *) command -v "$1" >/dev/null ;;
    esac
}

missing=
for package in $packages; do
    is_present "$package" || missing="$missing $package"
done

if [ -n "$missing" ]; then
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    if command -v apt-get >/dev/null && { [ -z "$sudo" ] || command -v sudo >/dev/null; }; then
        echo "Installing$missing"
        $sudo apt-get update -qq
        # shellcheck disable=SC2086 # one word per package
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
    else
        echo "These are missing, by their Debian names:$missing" >&2
        echo "help: install them, or load modules for them; hwloc is found through PKG_CONFIG_PATH" >&2
        # Tests report a skip for what they lack.
        [ "$1" = test ] || exit 1
    fi
fi

if ! command -v cargo >/dev/null; then
    echo 'Installing Rust in your home folder'
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
fi
