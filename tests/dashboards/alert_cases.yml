# For `promtool test rules`. Samples are a minute apart. A check without exp_alerts expects none.
rule_files: [../../dashboards/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: only a running sweep that records neither runs nor tokens is stalled
    interval: 1m
    input_series:
      - { series: 'evalmill_sweep_state{sweep="stuck", state="running"}', values: 1x30 }
      - { series: 'evalmill_runs_total{sweep="stuck"}', values: 0+10x5 50x25 }
      - { series: 'evalmill_tokens_total{sweep="stuck"}', values: 0+99x5 495x25 }
      - { series: 'evalmill_sweep_state{sweep="long-runs", state="running"}', values: 1x30 }
      - { series: 'evalmill_runs_total{sweep="long-runs"}', values: 0x30 }
      - { series: 'evalmill_tokens_total{sweep="long-runs"}', values: 0+99x30 }
      - { series: 'evalmill_sweep_state{sweep="no-usage", state="running"}', values: 1x30 }
      - { series: 'evalmill_runs_total{sweep="no-usage"}', values: 0+1x30 }
      - { series: 'evalmill_tokens_total{sweep="no-usage"}', values: 0x30 }
      - { series: 'evalmill_sweep_state{sweep="paused", state="running"}', values: 0x30 }
      - { series: 'evalmill_sweep_state{sweep="paused", state="paused"}', values: 1x30 }
      - { series: 'evalmill_runs_total{sweep="paused"}', values: 5x30 }
    alert_rule_test:
      - { alertname: SweepStalled, eval_time: 12m }
      - alertname: SweepStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: { sweep: stuck, severity: critical }
            exp_annotations:
              summary: stuck is running, but records nothing. `evalmill status` says why.

  - name: a warning that stays is an alarm, for all the cells that have it
    interval: 1m
    input_series:
      - { series: 'evalmill_sweep_warnings{sweep="s", cell="1", code="truncated"}', values: 0 3+5x8 }
      - { series: 'evalmill_sweep_warnings{sweep="s", cell="2", code="truncated"}', values: 0 3x8 }
      - { series: 'evalmill_sweep_warnings{sweep="s", cell="1", code="cut_by_stop"}', values: 3 3 0x7 }
      - { series: 'evalmill_sweep_warnings{sweep="healthy", cell="1", code="truncated"}', values: 0x9 }
    alert_rule_test:
      - { alertname: ScoreWarning, eval_time: 2m }
      - alertname: ScoreWarning
        eval_time: 3m
        exp_alerts:
          - exp_labels: { sweep: s, code: truncated, severity: warning }
            exp_annotations:
              summary: "The score may mislead: truncated. `evalmill status s` gives the fix."

  - name: a worker's restart is no alarm, but its absence is
    interval: 1m
    input_series:
      - { series: evalmill_workers, values: 1 0 1 1 0x5 }
    alert_rule_test:
      - { alertname: NoWorkers, eval_time: 1m }
      - alertname: NoWorkers
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker is taking runs. `evalmill list` shows any that were refused.

  - name: a server is down if workers say so or it stopped answering, not if it was never there
    interval: 1m
    input_series:
      - { series: 'evalmill_endpoint_up{endpoint="hosted"}', values: 1 1 0x8 }
      - { series: 'evalmill_endpoint_up{endpoint="idle"}', values: 1x10 }
      - { series: 'up{job="vllm", endpoint="idle", instance="a"}', values: 1 1 0x8 }
      - { series: 'up{job="vllm", endpoint="idle", instance="b"}', values: 1x10 }
      - { series: 'up{job="vllm", endpoint="not-deployed"}', values: 0x10 }
    alert_rule_test:
      - { alertname: ModelServerDown, eval_time: 3m }
      - alertname: ModelServerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { endpoint: hosted, severity: critical }
            exp_annotations:
              summary: A server of the endpoint hosted does not answer. See its log.
          - exp_labels: { endpoint: idle, severity: critical }
            exp_annotations:
              summary: A server of the endpoint idle does not answer. See its log.

  - name: failed shards are told until they are rerun
    interval: 1m
    input_series:
      - { series: 'evalmill_sweep_failed_shards{sweep="s-1", model="a"}', values: 0 2 2 0 }
      - { series: 'evalmill_sweep_failed_shards{sweep="s-1", model="b"}', values: 0 1 1 0 }
    alert_rule_test:
      - { alertname: FailedShards, eval_time: 0m }
      - alertname: FailedShards
        eval_time: 2m
        exp_alerts:
          - exp_labels: { sweep: s-1, severity: warning }
            exp_annotations:
              summary: Runs failed in 3 of the shards. Mend the cause, then `evalmill rerun s-1`.
      - { alertname: FailedShards, eval_time: 3m }

  - name: repeated sandbox faults count, even across a restart, and a single one does not
    interval: 1m
    input_series:
      - { series: 'evalmill_sandbox_faults_total{instance="sick"}', values: 0x10 3 0 3x20 }
      - { series: 'evalmill_sandbox_faults_total{instance="well"}', values: 0x10 1x22 }
    alert_rule_test:
      - alertname: SandboxFaults
        eval_time: 14m
        exp_alerts:
          - exp_labels: { instance: sick, severity: warning }
            exp_annotations:
              summary: The sandbox keeps failing on sick. Run `evalmill doctor` there.
      - { alertname: SandboxFaults, eval_time: 30m }

  - name: a GPU is idle only if all its engines are, and its own endpoint has work
    interval: 1m
    input_series:
      - { series: 'vllm:num_requests_running{endpoint="a", instance="idle"}', values: 9 9 0x10 }
      - { series: 'evalmill_endpoint_runs_left{endpoint="a"}', values: 500x12 }
      - { series: 'vllm:num_requests_running{endpoint="a", instance="two", engine="0"}', values: 0x12 }
      - { series: 'vllm:num_requests_running{endpoint="a", instance="two", engine="1"}', values: 4x12 }
      - { series: 'vllm:num_requests_running{endpoint="b", instance="unwanted"}', values: 0x12 }
      - { series: 'evalmill_endpoint_runs_left{endpoint="b"}', values: 0x12 }
    alert_rule_test:
      - { alertname: GpuIdle, eval_time: 4m }
      - alertname: GpuIdle
        eval_time: 7m
        exp_alerts:
          - exp_labels: { endpoint: a, instance: idle, severity: warning }
            exp_annotations:
              summary: idle is idle while runs wait. The Cluster dashboard shows the limit.

  - name: a scheduler that is blocked, and then gone
    interval: 1m
    input_series:
      - { series: 'up{job="evalmill-scheduler"}', values: 1x4 0x3 }
      - { series: 'evalmill_scheduler_trouble{cause="disk"}', values: 0 0 1 1 1 stale }
      - { series: 'evalmill_scheduler_trouble{cause="redis_full"}', values: 0x4 stale }
    alert_rule_test:
      - { alertname: SchedulerBlocked, eval_time: 2m }
      - alertname: SchedulerBlocked
        eval_time: 4m
        exp_alerts:
          - exp_labels: { cause: disk, severity: critical }
            exp_annotations:
              summary: "No sweep can move: disk. `evalmill status` says more."
      - { alertname: SchedulerDown, eval_time: 4m }
      - alertname: SchedulerDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { job: evalmill-scheduler, severity: critical }
            exp_annotations:
              summary: The scheduler does not answer. See its log.
