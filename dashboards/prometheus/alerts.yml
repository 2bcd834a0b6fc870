# Built on recording.yml. Each alert has an entry in docs/runbook.md and cases in tests/.
#
# Each cause that the agent names sets off an alert. Where a threshold can set it off too, the
# finding gives the value 0, by which the description tells them apart. A stopped process sets off
# GmpProcessStopped alone.
groups:
  - name: gmp-processes
    rules:
      - alert: GmpProcessStopped
        expr: sum without (cause) (process_cause:gmp_finding:avg2m{cause="stopped"})
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A process is stopped, traced or frozen.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            runs nothing.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpprocessstopped

      # An executable that keeps starting beside another that stays up is that one's helper.
      - alert: GmpServiceRestarting
        expr: |
          increase(gmp_service_starts_total[5m]) > 10
          unless on (job, instance, service) (
            gmp_process_info and gmp_process_info offset 5m
            unless on (job, instance, service, exe) increase(gmp_service_starts_total[5m]) > 10
          )
        for: 6m
        labels:
          severity: warning
        annotations:
          summary: A service keeps starting.
          description: >-
            {{ $labels.service }} on {{ $labels.instance }}
            has started {{ $labels.exe }} {{ printf "%.0f" $value }} times in 5 minutes.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpservicerestarting

      # Where latency is absent or has no observations, the run queues are enough.
      - alert: GmpSchedulerOverloaded
        expr: |
          (
            process:gmp_runqueue_depth:mean2m > 10
            unless process:gmp_schedule_latency_seconds:p99_2m <= 0.05
            or 0 * sum without (cause) (process_cause:gmp_finding:avg2m{cause="overload"})
          ) unless ignoring (cause) gmp_finding{cause="stopped"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Goroutines queue for a P.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            {{ if $value }}has {{ $value | humanize }} runnable goroutines per P
            {{- else }}has the finding overload{{ end }}.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpscheduleroverloaded

      - alert: GmpTimersLate
        expr: |
          (
            process:gmp_timer_lateness_seconds:p99_2m > 0.01
            or 0 * sum without (cause) (process_cause:gmp_finding:avg2m{cause="long-running"})
          ) unless ignoring (cause) gmp_finding{cause="stopped"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Timers fire late.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            {{ if $value }}runs timers {{ $value | humanizeDuration }} late at p99
            {{- else }}has the finding long-running{{ end }}.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmptimerslate

      - alert: GmpCpuThrottled
        expr: |
          sum without (cause) (process_cause:gmp_finding:avg2m{cause="cpu-quota"})
          unless ignoring (cause) gmp_finding{cause="stopped"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A CPU quota keeps threads waiting.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            is halted whenever a quota runs out.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpcputhrottled

      - alert: GmpCpuStarved
        expr: |
          sum without (cause) (process_cause:gmp_finding:avg2m{cause="cpu-starved"})
          unless ignoring (cause) gmp_finding{cause="stopped"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Threads wait for a CPU that something else holds.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            is ready to run, and does not get the CPUs.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpcpustarved

      - alert: GmpDeadlock
        expr: |
          sum without (cause) (process_cause:gmp_finding:avg2m{cause="deadlock"})
          unless ignoring (cause) gmp_finding{cause="stopped"} == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Goroutines wait for each other, or for nobody.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            has waits that cannot end.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpdeadlock

      - alert: GmpBackPressure
        expr: |
          sum without (cause) (process_cause:gmp_finding:avg2m{cause="back-pressure"})
          unless ignoring (cause) gmp_finding{cause="stopped"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Goroutines stand in a queue for a channel, a semaphore or a pool.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            has a queue that does not drain.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpbackpressure

      - alert: GmpDescriptorLimit
        expr: |
          sum without (cause) (process_cause:gmp_finding:avg2m{cause="descriptor-limit"})
          unless ignoring (cause) gmp_finding{cause="stopped"} == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A process is out of file descriptors.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            cannot open or accept any more.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpdescriptorlimit

      # A wait that never ends adds nothing to the counter, so the waiters are counted too.
      - alert: GmpLockContention
        expr: |
          (
            rate(gmp_mutex_wait_seconds_total[2m]) / gmp_maxprocs > 10
            or sum without (reason) (gmp_goroutines_waiting{reason="mutex"}) / gmp_maxprocs > 10
            or 0 * sum without (cause) (process_cause:gmp_finding:avg2m{cause="lock-contention"})
          ) unless ignoring (cause) gmp_finding{cause="stopped"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Goroutines pile up behind a mutex.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            {{ if $value }}has {{ $value | humanize }} mutex waiters per P
            {{- else }}has the finding lock-contention{{ end }}.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmplockcontention

      - alert: GmpWorldStopped
        expr: |
          (
            rate(gmp_stop_the_world_seconds_total[2m]) > 0.05
            or 0 * sum without (cause) (process_cause:gmp_finding:avg2m{cause="stop-the-world"})
          ) unless ignoring (cause) gmp_finding{cause="stopped"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The runtime keeps stopping every goroutine.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            {{ if $value }}is stopped for {{ $value | humanizePercentage }} of the time
            {{- else }}has the finding stop-the-world{{ end }}.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpworldstopped

      - alert: GmpTooManyThreads
        expr: |
          (
            sum without (state) (gmp_threads) > 500
            or 0 * sum without (cause) (process_cause:gmp_finding:avg2m{cause="thread-growth"})
          ) unless ignoring (cause) gmp_finding{cause="stopped"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Threads pile up.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            {{ if $value }}has {{ $value }} threads
            {{- else }}has the finding thread-growth{{ end }}.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmptoomanythreads

      # Bursts leave the floor where it was, and one step raises it only once.
      - alert: GmpGoroutineLeak
        expr: |
          (
            min_over_time(gmp_goroutines[15m]) > min_over_time(gmp_goroutines[15m] offset 15m) + 100
            and min_over_time(gmp_goroutines[15m] offset 15m)
              > min_over_time(gmp_goroutines[15m] offset 30m) + 100
            or 0 * sum without (cause) (process_cause:gmp_finding:avg2m{cause="goroutine-leak"})
          ) unless ignoring (cause) gmp_finding{cause="stopped"} == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The number of goroutines only grows.
          description: >-
            {{ $labels.service }} (replica {{ $labels.replica }}) on {{ $labels.instance }}
            {{ if $value }}now never has fewer than {{ $value }} goroutines
            {{- else }}has the finding goroutine-leak{{ end }}.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpgoroutineleak

      - alert: GmpWakeupChurn
        expr: |
          gmp_finding{cause="wakeup-churn"} == 1
          unless ignoring (cause) gmp_finding{cause="stopped"} == 1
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
        expr: |
          gmp_finding{cause="locked-threads"} == 1
          unless ignoring (cause) gmp_finding{cause="stopped"} == 1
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

      - alert: GmpAgentFailing
        expr: |
          increase(gmp_agent_errors_total{kind=~"panic|shortage"}[15m]) > 0
          or label_replace(gmp_agent_stalled_threads > 0, "kind", "stall", "", "")
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: An agent cannot do all of its work.
          description: >-
            The agent on {{ $labels.instance }}
            has had a {{ $labels.kind }}.
          runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpagentfailing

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
