# Waits for a P, for a timer and for a CPU.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order: [gmp-recording, gmp-processes, gmp-agents]
tests:
  - name: long queues and long waits
    interval: 1m
    input_series:
      - series: 'gmp_runqueue_depth_sum{instance="h", service="api", replica="0"}'
        values: 0+240000x30
      - series: 'gmp_runqueue_depth_count{instance="h", service="api", replica="0"}'
        values: 0+6000x30
      - series: 'gmp_schedule_latency_seconds_bucket{instance="h", service="api", replica="0", le="0.016"}'
        values: 0+3000x30
      - series: 'gmp_schedule_latency_seconds_bucket{instance="h", service="api", replica="0", le="0.27"}'
        values: 0+6000x30
      - series: 'gmp_schedule_latency_seconds_bucket{instance="h", service="api", replica="0", le="+Inf"}'
        values: 0+6000x30
    alert_rule_test:
      - alertname: GmpSchedulerOverloaded
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Goroutines queue for a P.
              description: api (replica 0) on h has 40 runnable goroutines per P.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpscheduleroverloaded

  - name: long queues that drain fast, and rare long waits without a queue
    interval: 1m
    input_series:
      - series: 'gmp_runqueue_depth_sum{instance="h", service="api", replica="0"}'
        values: 0+240000x30
      - series: 'gmp_runqueue_depth_count{instance="h", service="api", replica="0"}'
        values: 0+6000x30
      - series: 'gmp_schedule_latency_seconds_bucket{instance="h", service="api", replica="0", le="0.016"}'
        values: 0+6000x30
      - series: 'gmp_schedule_latency_seconds_bucket{instance="h", service="api", replica="0", le="0.27"}'
        values: 0+6000x30
      - series: 'gmp_schedule_latency_seconds_bucket{instance="h", service="api", replica="0", le="+Inf"}'
        values: 0+6000x30
      - series: 'gmp_runqueue_depth_sum{instance="h", service="job", replica="0"}'
        values: 0+6000x30
      - series: 'gmp_runqueue_depth_count{instance="h", service="job", replica="0"}'
        values: 0+6000x30
      - series: 'gmp_schedule_latency_seconds_bucket{instance="h", service="job", replica="0", le="0.016"}'
        values: 0+3000x30
      - series: 'gmp_schedule_latency_seconds_bucket{instance="h", service="job", replica="0", le="0.27"}'
        values: 0+6000x30
      - series: 'gmp_schedule_latency_seconds_bucket{instance="h", service="job", replica="0", le="+Inf"}'
        values: 0+6000x30
    alert_rule_test:
      - alertname: GmpSchedulerOverloaded
        eval_time: 20m
        exp_alerts: []

  - name: timers behind a goroutine that does not yield
    interval: 1m
    input_series:
      - series: 'gmp_timer_lateness_seconds_bucket{instance="h", service="api", replica="0", le="0.004"}'
        values: 0+4800x30
      - series: 'gmp_timer_lateness_seconds_bucket{instance="h", service="api", replica="0", le="0.024"}'
        values: 0+6000x30
      - series: 'gmp_timer_lateness_seconds_bucket{instance="h", service="api", replica="0", le="+Inf"}'
        values: 0+6000x30
    alert_rule_test:
      - alertname: GmpTimersLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Timers fire late.
              description: api (replica 0) on h runs timers 23ms late at p99.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmptimerslate

  - name: one late timer in two hundred
    interval: 1m
    input_series:
      - series: 'gmp_timer_lateness_seconds_bucket{instance="h", service="api", replica="0", le="0.004"}'
        values: 0+5970x30
      - series: 'gmp_timer_lateness_seconds_bucket{instance="h", service="api", replica="0", le="0.024"}'
        values: 0+6000x30
      - series: 'gmp_timer_lateness_seconds_bucket{instance="h", service="api", replica="0", le="+Inf"}'
        values: 0+6000x30
    alert_rule_test:
      - alertname: GmpTimersLate
        eval_time: 20m
        exp_alerts: []

  - name: a quota that keeps threads waiting
    interval: 1m
    input_series:
      - series: 'gmp_cpu_throttled_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+30x30
      - series: 'gmp_thread_cpu_wait_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+66x30
      - series: 'gmp_thread_timeslices_total{instance="h", service="api", replica="0"}'
        values: 0+6000x30
    alert_rule_test:
      - alertname: GmpCpuThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: A CPU quota keeps threads waiting.
              description: api (replica 0) on h is throttled for 0.50 s a second.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpcputhrottled

  - name: a quota that nothing waits for, and waiting with little throttling
    interval: 1m
    input_series:
      - series: 'gmp_cpu_throttled_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+30x30
      - series: 'gmp_thread_cpu_wait_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+0.6x30
      - series: 'gmp_thread_timeslices_total{instance="h", service="api", replica="0"}'
        values: 0+60000x30
      - series: 'gmp_cpu_throttled_seconds_total{instance="h", service="job", replica="0"}'
        values: 0+3x30
      - series: 'gmp_thread_cpu_wait_seconds_total{instance="h", service="job", replica="0"}'
        values: 0+66x30
      - series: 'gmp_thread_timeslices_total{instance="h", service="job", replica="0"}'
        values: 0+6000x30
    alert_rule_test:
      - alertname: GmpCpuThrottled
        eval_time: 20m
        exp_alerts: []

  - name: waiting for a CPU with no quota
    interval: 1m
    input_series:
      - series: 'gmp_thread_cpu_wait_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+66x30
      - series: 'gmp_thread_timeslices_total{instance="h", service="api", replica="0"}'
        values: 0+6000x30
    alert_rule_test:
      - alertname: GmpCpuStarved
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Threads wait for a CPU that something else holds.
              description: api (replica 0) on h waits 11ms for each time slice.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpcpustarved

  - name: the quota is to blame, the process hardly runs, or each wait is short
    interval: 1m
    input_series:
      - series: 'gmp_cpu_throttled_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+30x30
      - series: 'gmp_thread_cpu_wait_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+66x30
      - series: 'gmp_thread_timeslices_total{instance="h", service="api", replica="0"}'
        values: 0+6000x30
      - series: 'gmp_thread_cpu_wait_seconds_total{instance="h", service="job", replica="0"}'
        values: 0+0.6x30
      - series: 'gmp_thread_timeslices_total{instance="h", service="job", replica="0"}'
        values: 0+60x30
      - series: 'gmp_thread_cpu_wait_seconds_total{instance="h", service="web", replica="0"}'
        values: 0+30x30
      - series: 'gmp_thread_timeslices_total{instance="h", service="web", replica="0"}'
        values: 0+600000x30
    alert_rule_test:
      - alertname: GmpCpuStarved
        eval_time: 20m
        exp_alerts: []
