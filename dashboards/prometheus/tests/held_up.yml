# The causes that lie in what goroutines wait on.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order: [gmp-recording, gmp-processes, gmp-agents]
tests:
  - name: findings that last, and findings of one scrape
    interval: 1m
    input_series:
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="deadlock"}'
        values: 0+0x9 1+0x20
      - series: 'gmp_finding{instance="h", service="api", replica="1", cause="deadlock"}'
        values: 0+0x17 1 0+0x11
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="back-pressure"}'
        values: 0+0x9 1+0x20
      - series: 'gmp_finding{instance="h", service="api", replica="1", cause="back-pressure"}'
        values: 0+0x17 1 0+0x11
      - series: 'gmp_finding{instance="h", service="api", replica="0", cause="descriptor-limit"}'
        values: 0+0x9 1+0x20
      - series: 'gmp_finding{instance="h", service="api", replica="1", cause="descriptor-limit"}'
        values: 0+0x17 1 0+0x11
    alert_rule_test:
      - alertname: GmpDeadlock
        eval_time: 9m
        exp_alerts: []
      - alertname: GmpDeadlock
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Goroutines wait for each other, or for nobody.
              description: api (replica 0) on h has waits that cannot end.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpdeadlock
      - alertname: GmpBackPressure
        eval_time: 9m
        exp_alerts: []
      - alertname: GmpBackPressure
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: Goroutines stand in a queue for a channel, a semaphore or a pool.
              description: api (replica 0) on h has a queue that does not drain.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpbackpressure
      - alertname: GmpDescriptorLimit
        eval_time: 9m
        exp_alerts: []
      - alertname: GmpDescriptorLimit
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, replica: "0", severity: warning }
            exp_annotations:
              summary: A process is out of file descriptors.
              description: api (replica 0) on h cannot open or accept any more.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpdescriptorlimit
