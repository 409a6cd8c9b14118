#!/usr/bin/env bash
# Makes a stand-in for the public Python image on a machine that cannot pull one:
# a minimal Debian with Python and pip, imported as evalmill-standin:bookworm.
# Needs root and debootstrap. Does nothing if the image exists.
set -euo pipefail

image=evalmill-standin:bookworm
docker image inspect "$image" >/dev/null 2>&1 && exit 0

if [ "$(id -u)" != 0 ] || ! command -v debootstrap >/dev/null; then
  echo "Making $image needs root and debootstrap: apt-get install debootstrap, then sudo $0" >&2
  exit 1
fi

root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
echo "Making $image with debootstrap (about a minute)" >&2
debootstrap --variant=minbase --include=python3,python3-pip,python3-venv,ca-certificates \
  bookworm "$root" >/dev/null
# The public image has `python`, and lets pip install system-wide.
ln -s /usr/bin/python3 "$root/usr/local/bin/python"
rm -f "$root"/usr/lib/python3*/EXTERNALLY-MANAGED "$root"/var/cache/apt/archives/*.deb
rm -rf "$root"/usr/share/{doc,man,locale} "$root"/var/lib/apt/lists/*
tar -C "$root" -c . | docker import \
  --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8' \
  - "$image" >/dev/null
