# For a Grafana that has no Prometheus data source yet.
# Copy to /etc/grafana/provisioning/datasources/gmp.yaml.
apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: http://localhost:9090
    jsonData:
      # Keep it equal to the scrape interval: $__rate_interval is worked out from it.
      timeInterval: 15s
