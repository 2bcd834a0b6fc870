# The `process:` series keep every label of their process, and the alerts are built on them.
# The `service:` series are few enough to send to a global Prometheus or keep for a year.
groups:
  - name: gmp-recording
    rules:
      - record: process:gmp_pressure_seconds:rate2m
        expr: rate(gmp_pressure_seconds_total[2m])
      - record: process:gmp_runqueue_depth:mean2m
        expr: rate(gmp_runqueue_depth_sum[2m]) / (rate(gmp_runqueue_depth_count[2m]) > 0)
      # With no observations a quantile is NaN, which the comparison drops.
      - record: process:gmp_schedule_latency_seconds:p99_2m
        expr: histogram_quantile(0.99, rate(gmp_schedule_latency_seconds_bucket[2m])) >= 0
      - record: process:gmp_timer_lateness_seconds:p99_2m
        expr: histogram_quantile(0.99, rate(gmp_timer_lateness_seconds_bucket[2m])) >= 0
      - record: process:gmp_thread_cpu_wait_seconds_per_timeslice:ratio_rate2m
        expr: >-
          rate(gmp_thread_cpu_wait_seconds_total[2m]) / (rate(gmp_thread_timeslices_total[2m]) > 0)
      # Only the causes that were named for half of the time, so that one clear moment resets no alert.
      - record: process_cause:gmp_finding:avg2m
        expr: avg_over_time(gmp_finding[2m]) >= 0.5

      - record: service:gmp_pressure_seconds:max_rate2m
        expr: max by (job, service, runtime) (process:gmp_pressure_seconds:rate2m)
      - record: service:gmp_runqueue_depth:max_mean2m
        expr: max by (job, service, runtime) (process:gmp_runqueue_depth:mean2m)
      - record: service:gmp_schedule_latency_seconds:max_p99_2m
        expr: max by (job, service, runtime) (process:gmp_schedule_latency_seconds:p99_2m)
      - record: service:gmp_goroutines:sum
        expr: sum by (job, service, runtime) (gmp_goroutines)
      - record: service_cause:gmp_finding:sum
        expr: sum by (job, service, runtime, cause) (gmp_finding)
