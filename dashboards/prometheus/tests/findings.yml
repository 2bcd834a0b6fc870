# Alerts speak where the agent names a cause, whatever the figures are.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order: [gmp-recording, gmp-processes, gmp-agents]
tests:
  - name: findings under every threshold
    interval: 1m
    input_series:
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="overload"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="long-running"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="lock-contention"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="stop-the-world"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="thread-growth"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="goroutine-leak"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="stopped"}'
        values: 0+0x60
    alert_rule_test:
      - alertname: GmpSchedulerOverloaded
        eval_time: 40m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Goroutines queue for a P.
              description: api (replica 0) on h has the finding overload.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpscheduleroverloaded
      - alertname: GmpTimersLate
        eval_time: 40m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Timers fire late.
              description: api (replica 0) on h has the finding long-running.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmptimerslate
      - alertname: GmpLockContention
        eval_time: 40m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Goroutines pile up behind a mutex.
              description: api (replica 0) on h has the finding lock-contention.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmplockcontention
      - alertname: GmpWorldStopped
        eval_time: 40m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: The runtime keeps stopping every goroutine.
              description: api (replica 0) on h has the finding stop-the-world.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpworldstopped
      - alertname: GmpTooManyThreads
        eval_time: 40m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Threads pile up.
              description: api (replica 0) on h has the finding thread-growth.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmptoomanythreads
      - alertname: GmpGoroutineLeak
        eval_time: 40m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: The number of goroutines only grows.
              description: api (replica 0) on h has the finding goroutine-leak.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpgoroutineleak
      - alertname: GmpProcessStopped
        eval_time: 20m
        exp_alerts: []

  - name: a quota that is clear for one scrape, and a neighbour
    interval: 1m
    input_series:
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="cpu-quota"}'
        values: 1+0x14 0 1+0x14
      - series: 'gmp_finding{instance="h", service="job", replica="0", cause="cpu-starved"}'
        values: 1+0x60
    alert_rule_test:
      - alertname: GmpCpuThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: A CPU quota keeps threads waiting.
              description: api (replica 0) on h is halted whenever a quota runs out.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpcputhrottled
      - alertname: GmpCpuStarved
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: job, replica: "0", severity: warning }
            exp_annotations:
              summary: Threads wait for a CPU that something else holds.
              description: job (replica 0) on h is ready to run, and does not get the CPUs.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpcpustarved

  - name: waits for a CPU that the agent puts down to neither
    interval: 1m
    input_series:
      - series: 'gmp_cpu_throttled_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+30x30
      - series: 'gmp_thread_cpu_wait_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+66x30
      - series: 'gmp_thread_timeslices_total{instance="h", service="api", replica="0"}'
        values: 0+6000x30
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="cpu-quota"}'
        values: 0+0x30
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="cpu-starved"}'
        values: 0+0x30
    alert_rule_test:
      - alertname: GmpCpuThrottled
        eval_time: 20m
        exp_alerts: []
      - alertname: GmpCpuStarved
        eval_time: 20m
        exp_alerts: []

  - name: a stopped process, whose queues, timers, threads and findings stand as they were
    interval: 1m
    input_series:
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="stopped"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="overload"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="long-running"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="lock-contention"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="stop-the-world"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="thread-growth"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="goroutine-leak"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="cpu-quota"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="cpu-starved"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="wakeup-churn"}'
        values: 1+0x60
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="locked-threads"}'
        values: 1+0x60
      - series: 'gmp_runqueue_depth_sum{instance="h", service="api", replica="0"}'
        values: 0+240000x60
      - series: 'gmp_runqueue_depth_count{instance="h", service="api", replica="0"}'
        values: 0+6000x60
      - series: 'gmp_threads{instance="h", service="api", replica="0", state="syscall"}'
        values: 600+0x60
      - series: 'gmp_timer_lateness_seconds_bucket{instance="h", service="api", replica="0", le="4.3"}'
        values: 0+0x60
      - series: 'gmp_timer_lateness_seconds_bucket{instance="h", service="api", replica="0", le="+Inf"}'
        values: 0+6000x60
    alert_rule_test:
      - alertname: GmpProcessStopped
        eval_time: 40m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: A process is stopped, traced or frozen.
              description: api (replica 0) on h runs nothing.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpprocessstopped
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 40m
        exp_samples: [{ labels: "{}", value: 1 }]
