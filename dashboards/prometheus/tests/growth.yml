# Threads and goroutines that pile up.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order: [gmp-recording, gmp-processes, gmp-agents]
tests:
  - name: threads in every state count
    interval: 1m
    input_series:
      - series: 'gmp_threads{instance="h", service="api", replica="0", state="syscall"}'
        values: 400+0x30
      - series: 'gmp_threads{instance="h", service="api", replica="0", state="idle"}'
        values: 200+0x30
    alert_rule_test:
      - alertname: GmpTooManyThreads
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Threads pile up.
              description: api (replica 0) on h has 600 threads.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmptoomanythreads

  - name: many threads, spread over two services
    interval: 1m
    input_series:
      - series: 'gmp_threads{instance="h", service="api", replica="0", state="syscall"}'
        values: 400+0x30
      - series: 'gmp_threads{instance="h", service="job", replica="0", state="syscall"}'
        values: 400+0x30
    alert_rule_test:
      - alertname: GmpTooManyThreads
        eval_time: 20m
        exp_alerts: []

  - name: twenty more goroutines a minute
    interval: 1m
    input_series:
      - series: 'gmp_goroutines{instance="h", service="api", replica="0"}'
        values: 100+20x90
    alert_rule_test:
      - alertname: GmpGoroutineLeak
        eval_time: 80m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: The number of goroutines only grows.
              description: api (replica 0) on h now never has fewer than 1400 goroutines.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpgoroutineleak

  - name: a large pool, a step up, and bursts that grow
    interval: 1m
    input_series:
      - series: 'gmp_goroutines{instance="h", service="api", replica="0"}'
        values: 10000+0x90
      - series: 'gmp_goroutines{instance="h", service="step", replica="0"}'
        values: 100+0x39 5000+0x50
      - series: 'gmp_goroutines{instance="h", service="bursts", replica="0"}'
        values: 100 1000+0x8 100 2000+0x8 100 3000+0x8 100 4000+0x8 100 5000+0x8 100 6000+0x8 100 7000+0x8 100 8000+0x8 100 9000+0x8
    alert_rule_test:
      - alertname: GmpGoroutineLeak
        eval_time: 80m
        exp_alerts: []
