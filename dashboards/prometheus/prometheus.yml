global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: evalmill-scheduler
    static_configs:
      - targets: [scheduler:8642]

  - job_name: evalmill-worker
    http_sd_configs:
      - url: http://scheduler:8642/targets
        refresh_interval: 5s

  # Add further vLLM servers here, each with the name of its endpoint in endpoints.toml.
  - job_name: vllm
    static_configs:
      - targets: [vllm:8000]
        labels: { endpoint: model }
