# Built on recording.yml. Each alert has an entry in docs/runbook.md and cases in tests/.
groups:
  - name: gmp-processes
    rules:
      - alert: GmpSchedulerOverloaded
        expr: |
          process:gmp_runqueue_depth:mean2m > 10
          and process:gmp_schedule_latency_seconds:p99_2m > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Goroutines queue for a P.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            has {{ $value | humanize }} runnable goroutines per P.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpscheduleroverloaded

      - alert: GmpTimersLate
        expr: process:gmp_timer_lateness_seconds:p99_2m > 0.01
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Timers fire late.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            runs timers {{ $value | humanizeDuration }} late at p99.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmptimerslate

      - alert: GmpCpuThrottled
        expr: |
          rate(gmp_cpu_throttled_seconds_total[2m]) > 0.25
          and process:gmp_thread_cpu_wait_seconds_per_timeslice:ratio_rate2m > 0.002
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A CPU quota keeps threads waiting.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            is throttled for {{ printf "%.2f" $value }} s a second.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpcputhrottled

      - alert: GmpCpuStarved
        expr: |
          process:gmp_thread_cpu_wait_seconds_per_timeslice:ratio_rate2m > 0.002
          and rate(gmp_thread_cpu_wait_seconds_total[2m]) > 0.25
          unless rate(gmp_cpu_throttled_seconds_total[2m]) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Threads wait for a CPU that something else holds.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            waits {{ $value | humanizeDuration }} for each time slice.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpcpustarved

      # A wait that never ends adds nothing to the counter, so the waiters are counted too.
      - alert: GmpLockContention
        expr: |
          rate(gmp_mutex_wait_seconds_total[2m]) / gmp_maxprocs > 10
          or sum without (reason) (gmp_goroutines_waiting{reason="mutex"}) / gmp_maxprocs > 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Goroutines pile up behind a mutex.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            has {{ $value | humanize }} mutex waiters per P.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmplockcontention

      - alert: GmpWorldStopped
        expr: rate(gmp_stop_the_world_seconds_total[2m]) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The runtime keeps stopping every goroutine.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            is stopped for {{ $value | humanizePercentage }} of the time.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpworldstopped

      - alert: GmpTooManyThreads
        expr: sum without (state) (gmp_threads) > 500
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Threads pile up.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            has {{ $value }} threads.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmptoomanythreads

      # Bursts leave the floor where it was, and one step raises it only once.
      - alert: GmpGoroutineLeak
        expr: |
          min_over_time(gmp_goroutines[15m]) > min_over_time(gmp_goroutines[15m] offset 15m) + 100
          and min_over_time(gmp_goroutines[15m] offset 15m)
            > min_over_time(gmp_goroutines[15m] offset 30m) + 100
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The number of goroutines only grows.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            now never has fewer than {{ $value }} goroutines.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpgoroutineleak

      - alert: GmpWakeupChurn
        expr: gmp_finding{cause="wakeup-churn"} == 1
        for: 30m
        labels:
          severity: info
        annotations:
          summary: CPU goes on waking and parking threads.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            wakes a thread for every little task.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpwakeupchurn

      - alert: GmpLockedThreads
        expr: gmp_finding{cause="locked-threads"} == 1
        for: 30m
        labels:
          severity: info
        annotations:
          summary: CPU goes on switching between locked threads.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            switches threads to switch goroutines.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmplockedthreads

  - name: gmp-agents
    rules:
      - alert: GmpAgentDown
        expr: up{job=~".*gmp.*"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent does not answer.
          description: >-
            The agent on {{ $labels.instance }}
            cannot be scraped.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpagentdown

      - alert: GmpProcessUnreadable
        expr: gmp_agent_processes{state!="observed"} > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: An agent cannot read a process.
          description: >-
            The agent on {{ $labels.instance }}
            has {{ $value }} {{ $labels.state }} processes.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpprocessunreadable

      - alert: GmpAgentFeatureMissing
        expr: gmp_agent_feature == 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: An agent runs without one of its eBPF programs.
          description: >-
            The agent on {{ $labels.instance }}
            lacks the feature {{ $labels.feature }}.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpagentfeaturemissing

      - alert: GmpAgentDroppingSeries
        expr: gmp_agent_dropped_series > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: An agent is over its series budget.
          description: >-
            The agent on {{ $labels.instance }}
            drops {{ $value }} series of the tier {{ $labels.tier }}.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpagentdroppingseries
