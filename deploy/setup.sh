#!/usr/bin/env bash
# Writes .env, with new random secrets, and the files in config/. Never replaces any.
set -euo pipefail
cd "$(dirname "$0")"

usage="Usage: setup.sh [gpu|cpu|none] [MODEL]
  gpu   serve MODEL with vLLM on all the NVIDIA GPUs (the default where there is one)
  cpu   serve a small MODEL on the CPU (the default elsewhere)
  none  serve no model: name your own servers in config/endpoints.toml"
oldest_driver=580

refuse() {
  printf '%s\n' "$@" >&2
  exit 2
}
secret() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }
has_read_token() { grep -q '^EVALMILL_READ_TOKEN=' .env; }

# The services' users must be able to read these, so keys stay out of them.
write_config() {
  umask 022
  install -d -m 755 config
  [ -e config/endpoints.toml ] || [ ! -e endpoints.toml ] || mv endpoints.toml config/
  [ -e config/endpoints.toml ] || cat >config/endpoints.toml <<END
# The model servers that sweeps may use. Put further keys in scheduler.env, and name them here.
[[endpoint]]
name = "model"
urls = ["http://model:8000/v1"]
key_env = "VLLM_API_KEY"
max_concurrent = $concurrent
END
  [ -e config/vllm.yml ] || cat >config/vllm.yml <<END
# The vLLM servers that Prometheus scrapes, each with the name of its endpoint in endpoints.toml.
$([ "$profile" = gpu ] || echo '# ')- { targets: ["vllm:8000"], labels: { endpoint: model } }
END
}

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

if [ -e .env ]; then
  if [ -e config/endpoints.toml ] && [ -e config/vllm.yml ] && has_read_token; then
    refuse "$PWD/.env exists, and a cluster may be using its secrets. Edit it instead."
  fi
  # From version 0.1, or restored from a backup.
  has_read_token || printf '\nEVALMILL_READ_TOKEN=%s\n' "$(secret)" >>.env
  grep -q '^COMPOSE_PROFILES=.*gpu' .env && profile=gpu || profile=none
  write_config
  echo "Kept the secrets in .env, and added what was missing there and in config/."
  exit
fi

if [ "$profile" = gpu ]; then
  driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null || true)
  if [[ $driver =~ ^([0-9]+)\. ]] && [ "${BASH_REMATCH[1]}" -lt "$oldest_driver" ]; then
    echo "Warning: the NVIDIA driver is version ${BASH_REMATCH[1]}, and vLLM's image needs" \
      "$oldest_driver or newer, for CUDA 13. Upgrade the driver before you start it." >&2
  fi
fi

umask 077
cat >.env <<END
# docs/deploy.md lists every setting.
COMPOSE_PROFILES=$profile
MODEL=$model
GPUS=$((gpus > 1 ? gpus : 1))

EVALMILL_TOKEN=$(secret)
EVALMILL_READ_TOKEN=$(secret)
REDIS_PASSWORD=$(secret)
VLLM_API_KEY=$(secret)
GRAFANA_PASSWORD=$(secret)
END
write_config

cat <<END
Wrote .env and config/. Next, in $PWD:
  docker compose up --detach --wait
  export \$(grep ^EVALMILL_TOKEN= .env)
END
if [ "$profile" = none ]; then
  echo "Before that, put your model servers in config/endpoints.toml."
else
  echo "A sweep's [model] then has name = \"$model\" and endpoint = \"model\"."
fi
