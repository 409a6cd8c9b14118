# Adds this machine to a cluster: docker compose -f compose.worker.yaml up --detach --wait
name: evalmill-worker

services:
  sandbox:
    extends: { file: shared.yaml, service: sandbox }

  worker:
    extends: { file: shared.yaml, service: worker }
    environment:
      EVALMILL_REDIS_URL: ${EVALMILL_REDIS_URL:?set it in .env, as redis://:PASSWORD@CLUSTER_ADDRESS:6379/0}
      EVALMILL_ADVERTISE: ${WORKER_ADDRESS:?set it in .env, to this machine's private IP address}:${METRICS_PORT:-8643}
    # The scheduler hands out the model's URL as its own machine knows it.
    extra_hosts:
      model: ${CLUSTER_ADDRESS:?set it in .env, to BIND_WORKERS of the cluster's machine}
    ports: ["${WORKER_ADDRESS:?set it in .env, to this machine's private IP address}:${METRICS_PORT:-8643}:8643"]
    depends_on:
      sandbox: { condition: service_completed_successfully }

volumes:
  worker-cache:
