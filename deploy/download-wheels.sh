#!/usr/bin/env bash
# Fills the wheels folders, so that the images build where a container reaches no package index.
# Run it with Python 3.11 on Linux, on the images' kind of processor. `cpu` needs Debian 12.
#   download-wheels.sh [services] [sandbox] [cpu]      (by default, the first two)
set -euo pipefail
cd "$(dirname "$0")"

python=${PYTHON:-python3}
if [ "$("$python" -c 'import sys; print(sys.platform, *sys.version_info[:2])')" != "linux 3 11" ]; then
  echo "The images need wheels for Python 3.11 on Linux. Set PYTHON to such a Python." >&2
  exit 2
fi
wheel() { "$python" -m pip wheel --quiet "$@"; }
pinned=(-c ../requirements/runtime.txt -c ../requirements/dev.txt -w wheels)
sandbox=../sandbox/evalmill_sandbox/image

[ $# -gt 0 ] || set -- services sandbox
for part; do
  case $part in
    services)
      wheel "${pinned[@]}" -r requirements.txt hatchling
      wheel "${pinned[@]}" --no-deps evalplus
      ;;
    sandbox) wheel -r $sandbox/requirements.txt -w $sandbox/wheels ;;
    cpu)
      wheel "${pinned[@]}" -r requirements-cpu.txt
      (cd wheels && rm -f libgomp1_*.deb && apt-get download -qq libgomp1)
      ;;
    *)
      echo "There are no wheels for $part: choose services, sandbox or cpu." >&2
      exit 2
      ;;
  esac
done
