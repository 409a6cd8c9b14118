# What compose.yaml and compose.worker.yaml both extend.
services:
  service:
    restart: unless-stopped
    security_opt: [no-new-privileges:true]
    logging:
      driver: json-file
      options: { max-size: 20m, max-file: "5" }

  # Builds the image that workers start their sandboxes from, sees that it runs, and exits.
  sandbox:
    image: &sandbox-image ${EVALMILL_SANDBOX_IMAGE:-evalmill-sandbox:0.2.0}
    pull_policy: never
    build:
      context: ../sandbox/evalmill_sandbox/image
      args: &base
        BASE: ${BASE_IMAGE:-python:3.11-slim-bookworm}
    command: [python3, -c, import numpy]
    network_mode: none

  worker:
    extends: service
    image: ${WORKER_IMAGE:-evalmill-worker:0.2.0}
    pull_policy: never
    build: { context: .., dockerfile: deploy/Dockerfile, target: worker, args: *base }
    environment:
      EVALMILL_SANDBOX_IMAGE: *sandbox-image
      EVALMILL_SANDBOX_RUNTIME:
      EVALMILL_JOBS:
      EVALMILL_RUNS:
      EVALMILL_LOG_LEVEL:
      EVALMILL_ALLOW_REQUIREMENTS:
      EVALMILL_CONDA_CHANNEL:
      EVALMILL_DEBIAN_MIRROR:
      PIP_INDEX_URL:
    volumes:
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - worker-cache:/cache
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    ulimits:
      nofile: 16384
    # Longer than the 120 s for which a worker waits for the replies on their way.
    stop_grace_period: 130s
    healthcheck:
      # The slots appear among the metrics once the sandbox is known to work.
      test: [CMD, python3, -c, "import urllib.request as u; assert b'sandbox_slots' in u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8643/metrics').read()"]
      interval: 10s
      timeout: 10s
      start_period: 2m
