# The agents' own state.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order: [gmp-recording, gmp-processes, gmp-agents]
tests:
  - name: an agent that stopped
    interval: 1m
    input_series:
      - series: 'up{job="gmp", instance="h"}'
        values: 1 0+0x30
    alert_rule_test:
      - alertname: GmpAgentDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: gmp, instance: h, severity: warning }
            exp_annotations:
              summary: An agent does not answer.
              description: The agent on h cannot be scraped.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpagentdown

  - name: a restart, and another exporter that is down
    interval: 1m
    input_series:
      - series: 'up{job="gmp", instance="h"}'
        values: 1+0x18 0 0 1
      - series: 'up{job="node", instance="h"}'
        values: 0+0x30
    alert_rule_test:
      - alertname: GmpAgentDown
        eval_time: 20m
        exp_alerts: []

  - name: two processes denied
    interval: 1m
    input_series:
      - series: 'gmp_agent_processes{instance="h", state="denied"}'
        values: 2+0x30
    alert_rule_test:
      - alertname: GmpProcessUnreadable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, state: denied, severity: info }
            exp_annotations:
              summary: An agent cannot read a process.
              description: The agent on h has 2 denied processes.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpprocessunreadable

  - name: every process observed
    interval: 1m
    input_series:
      - series: 'gmp_agent_processes{instance="h", state="observed"}'
        values: 9+0x30
      - series: 'gmp_agent_processes{instance="h", state="denied"}'
        values: 0+0x30
    alert_rule_test:
      - alertname: GmpProcessUnreadable
        eval_time: 20m
        exp_alerts: []

  - name: no probes
    interval: 1m
    input_series:
      - series: 'gmp_agent_feature{instance="h", feature="probes"}'
        values: 0+0x30
    alert_rule_test:
      - alertname: GmpAgentFeatureMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, feature: probes, severity: info }
            exp_annotations:
              summary: An agent runs without one of its eBPF programs.
              description: The agent on h lacks the feature probes.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpagentfeaturemissing

  - name: probes work
    interval: 1m
    input_series:
      - series: 'gmp_agent_feature{instance="h", feature="probes"}'
        values: 1+0x30
    alert_rule_test:
      - alertname: GmpAgentFeatureMissing
        eval_time: 20m
        exp_alerts: []

  - name: over the budget
    interval: 1m
    input_series:
      - series: 'gmp_agent_dropped_series{instance="h", tier="per_p"}'
        values: 768+0x30
    alert_rule_test:
      - alertname: GmpAgentDroppingSeries
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, tier: per_p, severity: info }
            exp_annotations:
              summary: An agent is over its series budget.
              description: The agent on h drops 768 series of the tier per_p.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpagentdroppingseries

  - name: over the budget during a deployment
    interval: 1m
    input_series:
      - series: 'gmp_agent_dropped_series{instance="h", tier="per_p"}'
        values: 0+0x10 768+0x10
    alert_rule_test:
      - alertname: GmpAgentDroppingSeries
        eval_time: 20m
        exp_alerts: []

  - name: one panic, a lasting shortage and a stalled thread
    interval: 1m
    input_series:
      - series: 'gmp_agent_errors_total{instance="h", kind="panic"}'
        values: 0+0x14 1+0x15
      - series: 'gmp_agent_errors_total{instance="h", kind="shortage"}'
        values: 0+6x30
      - series: 'gmp_agent_stalled_threads{instance="h"}'
        values: 1+0x30
    alert_rule_test:
      - alertname: GmpAgentFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, kind: panic, severity: warning }
            exp_annotations:
              summary: An agent cannot do all of its work.
              description: The agent on h has had a panic.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpagentfailing
          - exp_labels: { instance: h, kind: shortage, severity: warning }
            exp_annotations:
              summary: An agent cannot do all of its work.
              description: The agent on h has had a shortage.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpagentfailing
          - exp_labels: { instance: h, kind: stall, severity: warning }
            exp_annotations:
              summary: An agent cannot do all of its work.
              description: The agent on h has had a stall.
              runbook: /usr/share/doc/gmp-agent/docs/runbook.md#gmpagentfailing

  - name: a panic long ago, and reads that fail as processes end
    interval: 1m
    input_series:
      - series: 'gmp_agent_errors_total{instance="h", kind="panic"}'
        values: 0 1+0x30
      - series: 'gmp_agent_errors_total{instance="h", kind="sample"}'
        values: 0+6x30
      - series: 'gmp_agent_stalled_threads{instance="h"}'
        values: 0+0x30
    alert_rule_test:
      - alertname: GmpAgentFailing
        eval_time: 20m
        exp_alerts: []
