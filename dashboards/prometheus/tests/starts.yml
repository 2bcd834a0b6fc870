# Services that keep starting.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order: [gmp-recording, gmp-processes, gmp-agents]
tests:
  - name: a crash every half second, and one every 3 s beside a replica that stays up
    interval: 1m
    input_series:
      - series: 'gmp_service_starts_total{instance="h", service="api", exe="api"}'
        values: 0+120x30
      - series: 'gmp_service_starts_total{instance="h", service="job", exe="job"}'
        values: 0+20x30
      - series: 'gmp_process_info{instance="h", service="job", replica="0", exe="job", pid="7"}'
        values: 1+0x30
    alert_rule_test:
      - alertname: GmpServiceRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, service: api, exe: api, severity: warning }
            exp_annotations:
              summary: A service keeps starting.
              description: api on h has started api 600 times in 5 minutes.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpservicerestarting
          - exp_labels: { instance: h, service: job, exe: job, severity: warning }
            exp_annotations:
              summary: A service keeps starting.
              description: job on h has started job 100 times in 5 minutes.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpservicerestarting

  - name: a deployment of many replicas, a job that runs each minute, and a daemon's helper
    interval: 1m
    input_series:
      - series: 'gmp_service_starts_total{instance="h", service="api", exe="api"}'
        values: 0+0x15 50+0x15
      - series: 'gmp_service_starts_total{instance="h", service="job", exe="job"}'
        values: 0+1x30
      - series: 'gmp_service_starts_total{instance="h", service="containerd", exe="runc"}'
        values: 0+60x30
      - series: 'gmp_service_starts_total{instance="h", service="containerd", exe="containerd"}'
        values: 0+0x30
      - series: 'gmp_process_info{instance="h", service="containerd", replica="0", exe="containerd", pid="7"}'
        values: 1+0x30
    alert_rule_test:
      - alertname: GmpServiceRestarting
        eval_time: 20m
        exp_alerts: []
