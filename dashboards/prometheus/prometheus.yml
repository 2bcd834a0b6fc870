# A whole configuration for a Prometheus beside one agent. For an existing Prometheus, take
# `rule_files` and the job.
global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - recording.yml
  - alerts.yml

scrape_configs:
  - job_name: gmp
    # Keeps the agent's `service` label where service discovery sets one too.
    honor_labels: true
    static_configs:
      - targets: ["127.0.0.1:19467"]
