#!/usr/bin/env bash
# Makes stand-ins for the public Redis and Prometheus images on a machine that cannot pull them,
# from the programs installed here (Debian: apt-get install redis-server prometheus wget).
# Prints the lines for .env that make Compose use the stand-ins. Leaves alone an image that exists.
set -euo pipefail

# NAME USER ID FOLDER ENTRYPOINT PROGRAM...: the user, its folder and the entry point are the
# public image's.
make_image() {
  local image=evalmill-standin:$1 user=$2 id=$3 folder=$4 entrypoint=$5 root=$work/$1
  shift 5
  docker image inspect "$image" >/dev/null 2>&1 && return
  mkdir -p "$root"/{bin,etc,"$folder"}
  for program; do
    if ! path=$(command -v "$program"); then
      echo "Making $image needs $program: apt-get install redis-server prometheus wget" >&2
      exit 1
    fi
    cp -L "$path" "$root/bin/$program"
    { ldd "$path" || true; } | sed -n 's|.*[[:space:]]\(/[^ ]*\) (0x.*|\1|p' |
      xargs -r cp -L --parents -t "$root"
  done
  echo "$user:x:$id:$id::/$folder:/bin/sh" >"$root/etc/passwd"
  tar -C "$root" --owner="$id" --group="$id" --numeric-owner --mode=a+rX -c . | docker import \
    --change "ENV PATH=/bin" --change "USER $user" --change "WORKDIR /$folder" \
    --change "ENTRYPOINT $entrypoint" - "$image" >/dev/null
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
make_image redis redis 999 data '[]' sh grep redis-server redis-cli
make_image prometheus nobody 65534 prometheus '["/bin/prometheus"]' prometheus wget

echo BASE_IMAGE=evalmill-standin:bookworm
echo REDIS_IMAGE=evalmill-standin:redis
echo PROMETHEUS_IMAGE=evalmill-standin:prometheus
