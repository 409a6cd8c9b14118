#!/usr/bin/env bash
# Writes .env, with new random secrets, and endpoints.toml. Never replaces either.
set -euo pipefail
cd "$(dirname "$0")"

usage="Usage: setup.sh [gpu|cpu|none] [MODEL]
  gpu   serve MODEL with vLLM on all the NVIDIA GPUs (the default where there is one)
  cpu   serve a small MODEL on the CPU (the default elsewhere)
  none  serve no model: name your own servers in endpoints.toml"

refuse() {
  printf '%s\n' "$@" >&2
  exit 2
}
secret() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

gpus=$(nvidia-smi -L 2>/dev/null | grep -c '^GPU ' || true)
profile=${1:-$([ "$gpus" -gt 0 ] && echo gpu || echo cpu)}
case $profile in
  gpu | none) model=${2:-Qwen/Qwen2.5-Coder-1.5B-Instruct} concurrent=$((256 * (gpus > 1 ? gpus : 1))) ;;
  cpu) model=${2:-HuggingFaceTB/SmolLM2-360M-Instruct} concurrent=8 ;;
  -h | --help) echo "$usage" && exit ;;
  *) refuse "The first word must be gpu, cpu or none." "$usage" ;;
esac
[ $# -le 2 ] || refuse "There are too many words. Flags for vLLM go in VLLM_FLAGS in .env." "$usage"
[[ $model =~ ^[A-Za-z0-9/][A-Za-z0-9._/-]*$ ]] || refuse "MODEL is a name such as owner/model."
[ ! -e .env ] || refuse "$PWD/.env exists, and a cluster may be using its secrets. Edit it instead."

umask 077
cat >.env <<END
# docs/deploy.md lists every setting.
COMPOSE_PROFILES=$profile
MODEL=$model
GPUS=$((gpus > 1 ? gpus : 1))

EVALMILL_TOKEN=$(secret)
REDIS_PASSWORD=$(secret)
VLLM_API_KEY=$(secret)
GRAFANA_PASSWORD=$(secret)
END

# The scheduler's user must be able to read this one, so keys stay out of it.
umask 022
[ -e endpoints.toml ] || cat >endpoints.toml <<END
# The model servers that sweeps may use. Put further keys in scheduler.env, and name them here.
[[endpoint]]
name = "model"
urls = ["http://model:8000/v1"]
key_env = "VLLM_API_KEY"
max_concurrent = $concurrent
END

cat <<END
Wrote .env and endpoints.toml. Next, in $PWD:
  docker compose up --detach --wait
  export \$(grep ^EVALMILL_TOKEN= .env)
END
if [ "$profile" = none ]; then
  echo "Before that, put your model servers in endpoints.toml."
else
  echo "A sweep's [model] then has name = \"$model\" and endpoint = \"model\"."
fi
