# Locks, stops of the world and thread switches.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order: [gmp-recording, gmp-processes, gmp-agents]
tests:
  - name: a convoy
    interval: 1m
    input_series:
      - series: 'gmp_maxprocs{instance="h", service="api", replica="0"}'
        values: 4+0x30
      - series: 'gmp_mutex_wait_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+24000x30
    alert_rule_test:
      - alertname: GmpLockContention
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Goroutines pile up behind a mutex.
              description: api (replica 0) on h has 100 mutex waiters per P.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmplockcontention

  - name: a mutex that is never released
    interval: 1m
    input_series:
      - series: 'gmp_maxprocs{instance="h", service="api", replica="0"}'
        values: 4+0x30
      - series: 'gmp_mutex_wait_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+0x30
      - series: 'gmp_goroutines_waiting{instance="h", service="api", replica="0", reason="mutex"}'
        values: 200+0x30
    alert_rule_test:
      - alertname: GmpLockContention
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Goroutines pile up behind a mutex.
              description: api (replica 0) on h has 50 mutex waiters per P.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmplockcontention

  - name: a few waiters, beside a large idle pool
    interval: 1m
    input_series:
      - series: 'gmp_maxprocs{instance="h", service="api", replica="0"}'
        values: 4+0x30
      - series: 'gmp_mutex_wait_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+480x30
      - series: 'gmp_goroutines_waiting{instance="h", service="api", replica="0", reason="mutex"}'
        values: 8+0x30
      - series: 'gmp_goroutines_waiting{instance="h", service="api", replica="0", reason="chan receive"}'
        values: 10000+0x30
    alert_rule_test:
      - alertname: GmpLockContention
        eval_time: 20m
        exp_alerts: []

  - name: stopped for most of the time
    interval: 1m
    input_series:
      - series: 'gmp_stop_the_world_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+36x30
    alert_rule_test:
      - alertname: GmpWorldStopped
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: The runtime keeps stopping every goroutine.
              description: api (replica 0) on h is stopped for 60% of the time.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpworldstopped

  - name: a busy collector's pauses
    interval: 1m
    input_series:
      - series: 'gmp_stop_the_world_seconds_total{instance="h", service="api", replica="0"}'
        values: 0+0.6x30
    alert_rule_test:
      - alertname: GmpWorldStopped
        eval_time: 20m
        exp_alerts: []

  - name: churn that lasts
    interval: 1m
    input_series:
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="wakeup-churn"}'
        values: 1+0x40
    alert_rule_test:
      - alertname: GmpWakeupChurn
        eval_time: 35m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", cause: wakeup-churn, severity: info }
            exp_annotations:
              summary: CPU goes on waking and parking threads.
              description: api (replica 0) on h wakes a thread for every little task.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpwakeupchurn

  - name: churn that lets up
    interval: 1m
    input_series:
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="wakeup-churn"}'
        values: 1+0x15 0 1+0x25
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="overload"}'
        values: 1+0x40
    alert_rule_test:
      - alertname: GmpWakeupChurn
        eval_time: 35m
        exp_alerts: []

  - name: locked threads that pass a token
    interval: 1m
    input_series:
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="locked-threads"}'
        values: 1+0x40
    alert_rule_test:
      - alertname: GmpLockedThreads
        eval_time: 35m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", cause: locked-threads, severity: info }
            exp_annotations:
              summary: CPU goes on switching between locked threads.
              description: api (replica 0) on h switches threads to switch goroutines.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmplockedthreads

  - name: checked and clear
    interval: 1m
    input_series:
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="locked-threads"}'
        values: 0+0x40
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="overload"}'
        values: 1+0x40
    alert_rule_test:
      - alertname: GmpLockedThreads
        eval_time: 35m
        exp_alerts: []
