# Copy to /etc/grafana/provisioning/dashboards/gmp.yaml.
apiVersion: 1
providers:
  - name: gmp
    folder: gmp
    type: file
    options:
      path: /usr/share/gmp-agent/grafana
