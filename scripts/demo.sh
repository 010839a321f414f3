#!/bin/sh
# Installs what is missing, builds pyhang, starts a real deadlock and has pyhang explain it.
# With PYHANG_TEST_LIBCUDA set to a libcuda.so.1, the deadlock is with NVIDIA's driver.
set -eu
cd "$(dirname "$0")/.."
root=$PWD
scripts/install-packages.sh build
make -s -j"$(nproc)"

scratch=$(mktemp -d)
pid=
trap '[ -z "$pid" ] || kill -9 "$pid"; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
cd "$scratch"
if [ -n "${PYHANG_TEST_LIBCUDA:-}" ]; then
	cp "$root"/fixtures/cuda/gil-vs-cuda-log-callback/main.py .
else
	cp "$root"/fixtures/owned/gil-vs-mutex-ctypes-callback/* .
	cc -O2 -g -shared -fPIC -pthread store.c -o libstore.so
fi
PYTHONPATH=$root/fixtures HANG_TRACER=$$ python3 -B main.py &
pid=$!

for _ in $(seq 50); do
	sleep 0.2
	status=0
	"$root/build/pyhang" attach "$pid" >/dev/null 2>&1 || status=$?
	[ "$status" != 1 ] || break
done
printf '$ build/pyhang attach %s\n' "$pid"
"$root/build/pyhang" attach "$pid" || [ $? = 1 ]
[ "$status" = 1 ]
