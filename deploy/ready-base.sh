#!/usr/bin/env bash
# Sees that Docker has a base for the sandbox's image: the public one, or else a stand-in.
# Never fails: without either, evalmill uses the local sandbox and says so.
public=python:3.11-slim-bookworm

docker info >/dev/null 2>&1 || exit 0
for image in "$public" evalmill-standin:bookworm; do
  docker image inspect "$image" >/dev/null 2>&1 && exit 0
done
docker pull --quiet "$public" >/dev/null 2>&1 && exit 0

if ! command -v debootstrap >/dev/null && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  echo "Docker cannot pull $public. Installing debootstrap to make a stand-in." >&2
  apt-get update -qq && apt-get install -qq -y debootstrap >/dev/null
fi
"$(dirname "$0")/standin-base.sh" || true
