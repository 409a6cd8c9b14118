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

  # The file is deploy/config/vllm.yml, which setup.sh writes. Prometheus follows its changes.
  - job_name: vllm
    file_sd_configs:
      - files: [/etc/evalmill/vllm.yml]
