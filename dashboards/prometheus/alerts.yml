groups:
  - name: evalmill
    rules:
      - alert: SweepStalled
        expr: >-
          max by (sweep) (evalmill_sweep_state{state="running"}) == 1
          unless sum by (sweep) (increase(evalmill_runs_total[5m])) > 0
          unless sum by (sweep) (increase(evalmill_tokens_total[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.sweep }} is running, but records nothing. `evalmill status` says why."

      - alert: NoWorkers
        expr: sum(evalmill_workers) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is taking runs. `evalmill list` shows any that were refused.

      # Workers notice only while they have runs. A vLLM that never came up may not be deployed.
      - alert: ModelServerDown
        expr: >-
          min by (endpoint) (evalmill_endpoint_up) == 0
          or min by (endpoint) (up{job="vllm"} == 0 and max_over_time(up{job="vllm"}[1d]) == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "A server of the endpoint {{ $labels.endpoint }} does not answer. See its log."

      - alert: FailedShards
        expr: sum by (sweep) (evalmill_sweep_failed_shards) > 0
        labels: { severity: warning }
        annotations:
          summary: "Runs failed in {{ $value }} of the shards. Mend the cause, then `evalmill rerun {{ $labels.sweep }}`."

      - alert: ScoreWarning
        expr: sum by (sweep, code) (evalmill_sweep_warnings) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The score may mislead: {{ $labels.code }}. `evalmill status {{ $labels.sweep }}` gives the fix."

      - alert: SandboxFaults
        expr: increase(evalmill_sandbox_faults_total[10m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "The sandbox keeps failing on {{ $labels.instance }}. Run `evalmill doctor` there."

      - alert: GpuIdle
        expr: >-
          sum by (endpoint, instance) (max_over_time(vllm:num_requests_running[1m])) == 0
          and on (endpoint) evalmill_endpoint_runs_left > 0
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is idle while runs wait. The Cluster dashboard shows the limit."

      # Most rules above go silent without the scheduler.
      - alert: SchedulerDown
        expr: up{job="evalmill-scheduler"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The scheduler does not answer. See its log.

      - alert: SchedulerBlocked
        expr: max by (cause) (evalmill_scheduler_trouble) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No sweep can move: {{ $labels.cause }}. `evalmill status` says more."
