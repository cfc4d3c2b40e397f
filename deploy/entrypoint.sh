#!/bin/sh
# Starts stream-nb on the kernel that was compiled when the image was built.
set -eu
home=$(dirname "$0")

# Compiled code is kept for one processor model. Name a family, so that it fits any node.
if [ "$(uname -m)" = x86_64 ] && grep -qw avx2 /proc/cpuinfo; then
  export NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=
else
  export NUMBA_CPU_NAME=generic
fi

# Numba reads its cache only from a folder that it could also write to.
if [ -z "${NUMBA_CACHE_DIR:-}" ]; then
  export NUMBA_CACHE_DIR="${TMPDIR:-/tmp}/kernel"
  mkdir -p "$NUMBA_CACHE_DIR"
  cp -R "$home/kernel/." "$NUMBA_CACHE_DIR"
fi

exec "$home/venv/bin/stream-nb" "$@"
