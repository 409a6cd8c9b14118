# A cluster on one machine. First run ./setup.sh, then `docker compose up --detach --wait`.
name: evalmill

x-service: &service
  extends: { file: shared.yaml, service: service }

x-redis-url: &redis-url redis://:${REDIS_PASSWORD:?run ./setup.sh first}@redis:6379/0
x-model-key: &model-key ${VLLM_API_KEY:?run ./setup.sh first}

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile
  args:
    BASE: ${BASE_IMAGE:-python:3.11-slim-bookworm}

x-checked: &checked
  interval: 10s
  timeout: 10s
  start_period: 2m

# A folder, because a mount of one file would keep the old text after an editor replaced it.
x-config: &config
  type: bind
  source: ./config
  target: /etc/evalmill
  read_only: true
  bind: { create_host_path: false }

# Whichever model server runs is `model` to the other services.
x-model: &model
  <<: *service
  networks:
    default: { aliases: [model] }
  ports: ["${BIND_WORKERS:-127.0.0.1}:${MODEL_PORT:-8000}:8000"]
  healthcheck:
    <<: *checked
    test: [CMD, python3, -c, "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/health')"]
    # The first start downloads the weights.
    start_period: 30m

services:
  redis:
    <<: *service
    image: ${REDIS_IMAGE:-redis:7.4.7-alpine}
    user: redis
    # Through a shell, so that `docker ps` does not show the password.
    command:
      - sh
      - -c
      - >-
        exec redis-server --requirepass "$$REDISCLI_AUTH" --dir /data --appendonly yes --save ""
        --maxmemory ${REDIS_MEMORY:-2gb} --maxmemory-policy noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./setup.sh first}
    volumes: [redis:/data]
    ports: ["${BIND_WORKERS:-127.0.0.1}:${REDIS_PORT:-6379}:6379"]
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 3s

  scheduler:
    <<: *service
    image: ${SCHEDULER_IMAGE:-evalmill-scheduler:0.2.0}
    pull_policy: never
    build: { <<: *build, target: scheduler }
    env_file: [{ path: scheduler.env, required: false }]
    environment:
      EVALMILL_REDIS_URL: *redis-url
      EVALMILL_TOKEN: ${EVALMILL_TOKEN:?run ./setup.sh first}
      EVALMILL_READ_TOKEN: ${EVALMILL_READ_TOKEN?run ./setup.sh first, also after an upgrade}
      VLLM_API_KEY: *model-key
      EVALMILL_LEASE_SECONDS:
      EVALMILL_LOG_LEVEL:
      EVALMILL_ALLOW_REQUIREMENTS:
    volumes:
      - scheduler:/data
      - *config
    ports: ["${BIND_USERS:-127.0.0.1}:${API_PORT:-8642}:8642"]
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    depends_on:
      redis: { condition: service_healthy }
    healthcheck:
      <<: *checked
      test: [CMD, python3, -c, "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8642/health')"]

  sandbox:
    extends: { file: shared.yaml, service: sandbox }

  worker:
    extends: { file: shared.yaml, service: worker }
    scale: ${WORKERS:-1}
    environment:
      EVALMILL_REDIS_URL: *redis-url
    depends_on:
      redis: { condition: service_healthy }
      sandbox: { condition: service_completed_successfully }

  vllm:
    <<: *model
    profiles: [gpu]
    image: vllm/vllm-openai:v0.35.0
    entrypoint: [vllm, serve]
    command: >-
      ${MODEL:?run ./setup.sh first} --host 0.0.0.0 --port 8000 --generation-config vllm
      --data-parallel-size ${GPUS:-1} ${VLLM_FLAGS:-}
    environment:
      VLLM_API_KEY: *model-key
      VLLM_NO_USAGE_STATS: "1"
      HF_TOKEN:
    volumes: [vllm:/root/.cache]
    shm_size: 16gb
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  cpu-model:
    <<: *model
    profiles: [cpu]
    image: evalmill-cpu-model:0.2.0
    pull_policy: never
    build: { <<: *build, target: cpu-model }
    command: ["${MODEL:?run ./setup.sh first}"]
    environment:
      VLLM_API_KEY: *model-key
      HF_TOKEN:
    volumes: [cpu-model:/data]
    init: true
    cap_drop: [ALL]

  # Prometheus and Grafana have users of their own, and under a strict umask each clone or pull
  # makes files that they cannot read. This opens those to reading, and exits.
  readable:
    image: ${BASE_IMAGE:-python:3.11-slim-bookworm}
    command: [sh, -c, "find /dashboards ! -type l ! -perm -a+r -exec chmod a+rX {} +"]
    volumes: [../dashboards:/dashboards]
    network_mode: none
    read_only: true
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE, FOWNER]

  prometheus:
    <<: *service
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=${METRICS_RETENTION:-30d}
    volumes:
      - prometheus:/prometheus
      - ../dashboards/prometheus:/etc/prometheus:ro
      - *config
    depends_on: &readable
      readable: { condition: service_completed_successfully }
    # It has no password, so no setting publishes it further.
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, http://127.0.0.1:9090/-/ready]

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./setup.sh first}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/evalmill/dashboards/sweep.json
    volumes:
      - grafana:/var/lib/grafana
      - ../dashboards/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ../dashboards/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../dashboards/json:/etc/evalmill/dashboards:ro
    depends_on: *readable
    ports: ["${BIND_USERS:-127.0.0.1}:${GRAFANA_PORT:-3000}:3000"]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, http://127.0.0.1:3000/api/health]

volumes:
  redis:
  scheduler:
  worker-cache:
  vllm:
  cpu-model:
  prometheus:
  grafana:
