# For `promtool test rules`. MonitorTests takes rules.yml from docs/monitor.md.
rule_files: [rules.yml]
tests:
  - name: a bad address alerts once it lasts, and a good one never does
    interval: 1m
    input_series:
      - {series: 'dhttp_inspect_good{target="api",address="192.0.2.1"}', values: 1x20}
      - {series: 'dhttp_inspect_good{target="api",address="192.0.2.2"}', values: 1 0 1 0x17}
      - {series: 'dhttp_inspect_success{target="api"}', values: 1 0 1 0x17}
      - {series: 'dhttp_inspect_success{target="gone"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 7m, alertname: AddressBad}
      - eval_time: 9m
        alertname: AddressBad
        exp_alerts:
          - exp_labels: {target: api, address: 192.0.2.2}
            exp_annotations: {summary: api is bad at 192.0.2.2}
      - eval_time: 9m
        alertname: NoAddress
        exp_alerts:
          - exp_labels: {target: gone}
            exp_annotations: {summary: gone has no address to use}

  - name: a certificate alerts in its last 14 days
    interval: 1m
    input_series:
      - {series: 'dhttp_inspect_certificate_left_seconds{target="api",address="192.0.2.1"}', values: 1210200-60x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: CertificateEndsSoon}
      - eval_time: 12m
        alertname: CertificateEndsSoon
        exp_alerts:
          - exp_labels: {target: api, address: 192.0.2.1}
            exp_annotations: {summary: The certificate of api at 192.0.2.1 ends within 14 days}

  - name: a monitor that died leaves its file, which is still scraped
    interval: 1m
    input_series:
      - {series: 'dhttp_inspect_timestamp_seconds{instance="host",target="api"}', values: 0+60x10 600x10}
      - {series: 'dhttp_inspect_timestamp_seconds{instance="host",target="web"}', values: 0+60x10 600x10}
    alert_rule_test:
      - {eval_time: 14m, alertname: MonitorDead}
      - {eval_time: 17m, alertname: MonitorMissing}
      - eval_time: 17m
        alertname: MonitorDead
        exp_alerts:
          - exp_labels: {instance: host}
            exp_annotations: {summary: dhttp inspect on host has finished no round for 5 minutes}

  - name: a monitor that never wrote has no series
    interval: 1m
    alert_rule_test:
      - eval_time: 6m
        alertname: MonitorMissing
        exp_alerts:
          - exp_annotations: {summary: No metrics of dhttp inspect are scraped}
