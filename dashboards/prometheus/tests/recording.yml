# The series that no alert reads, and those that must be absent rather than NaN.
rule_files: [../recording.yml]
evaluation_interval: 1m
tests:
  - name: a service is its worst process, or the sum of them
    interval: 1m
    input_series:
      - series: 'gmp_pressure_seconds_total{instance="a", service="api"}'
        values: 0+15x5
      - series: 'gmp_pressure_seconds_total{instance="b", service="api"}'
        values: 0+45x5
      - series: 'gmp_goroutines{instance="a", service="api"}'
        values: 10+0x5
      - series: 'gmp_goroutines{instance="b", service="api"}'
        values: 20+0x5
    promql_expr_test:
      - expr: '{__name__=~"service:.*"}'
        eval_time: 5m
        exp_samples:
          - { labels: 'service:gmp_pressure_seconds:max_rate2m{service="api"}', value: 0.75 }
          - { labels: 'service:gmp_goroutines:sum{service="api"}', value: 30 }

  - name: a process that never ran has no mean and no quantile
    interval: 1m
    input_series:
      - series: 'gmp_schedule_latency_seconds_bucket{service="api", le="1"}'
        values: 0+0x5
      - series: 'gmp_schedule_latency_seconds_bucket{service="api", le="+Inf"}'
        values: 0+0x5
      - series: 'gmp_thread_cpu_wait_seconds_total{service="api"}'
        values: 0+0x5
      - series: 'gmp_thread_timeslices_total{service="api"}'
        values: 0+0x5
    promql_expr_test:
      - expr: '{__name__=~"(process|service):.*"}'
        eval_time: 5m
        exp_samples: []
