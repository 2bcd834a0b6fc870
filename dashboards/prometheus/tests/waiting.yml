# Waits for a P and for a timer.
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

  - name: long queues where latency is absent, or has no observations
    interval: 1m
    input_series:
      - series: 'gmp_runqueue_depth_sum{instance="h", service="api", replica="0"}'
        values: 0+240000x30
      - series: 'gmp_runqueue_depth_count{instance="h", service="api", replica="0"}'
        values: 0+6000x30
      - series: 'gmp_runqueue_depth_sum{instance="h", service="job", replica="0"}'
        values: 0+240000x30
      - series: 'gmp_runqueue_depth_count{instance="h", service="job", replica="0"}'
        values: 0+6000x30
      - series: 'gmp_schedule_latency_seconds_bucket{instance="h", service="job", replica="0", le="0.016"}'
        values: 0+0x30
      - series: 'gmp_schedule_latency_seconds_bucket{instance="h", service="job", replica="0", le="+Inf"}'
        values: 0+0x30
    alert_rule_test:
      - alertname: GmpSchedulerOverloaded
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Goroutines queue for a P.
              description: api (replica 0) on h has 40 runnable goroutines per P.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpscheduleroverloaded
          - exp_labels: { instance: h, service: job, replica: "0", severity: warning }
            exp_annotations:
              summary: Goroutines queue for a P.
              description: job (replica 0) on h has 40 runnable goroutines per P.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpscheduleroverloaded
