# For promtool test rules.
rule_files: [../../../../deploy/chart/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a restart or a short outage of the API server wakes nobody, and a long one does
    interval: 1m
    input_series:
      - {series: 'up{job="davit", pod="brief"}', values: 1 0x5 1x30}
      - {series: 'up{job="davit", pod="crashing"}', values: 0x36}
      - {series: 'up{job="other", pod="foreign"}', values: 0x36}
      - {series: 'component_ready{job="davit", pod="brief"}', values: 1 0x10 1x25}
      - {series: 'component_ready{job="davit", pod="stuck"}', values: 0x36}
    promql_expr_test:
      - expr: count by (alertname, pod) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="DavitDown", pod="crashing"}', value: 1}
          - {labels: '{alertname="DavitNotReady", pod="stuck"}', value: 1}
    alert_rule_test:
      - alertname: DavitDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: davit, pod: crashing, severity: critical}
            exp_annotations: {summary: crashing has not answered for 10 minutes. Read its previous log.}

  - name: only devices that stay unhealthy count
    interval: 1m
    input_series:
      - {series: 'device_plugin_devices{job="davit", pod="fine", resource="a/b", health="Healthy"}', values: 4x40}
      - {series: 'device_plugin_devices{job="davit", pod="fine", resource="a/b", health="Unhealthy"}', values: 1x10 0x30}
      - {series: 'device_plugin_devices{job="davit", pod="cards", resource="a/b", health="Unhealthy"}', values: 1x40}
      - {series: 'dra_devices{job="davit", pod="gpus", driver="gpu", health="unhealthy"}', values: 2x40}
    promql_expr_test:
      - expr: count by (alertname, pod) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="DavitDevicesUnhealthy", pod="cards"}', value: 1}
          - {labels: '{alertname="DavitDevicesUnhealthy", pod="gpus"}', value: 1}

  - name: a counter's first count fires, the alert ends, and a later count fires again
    interval: 1m
    input_series:
      - {series: 'checkpoint_damaged_total{job="davit", pod="a"}', values: _x5 1x94 2x20}
      - {series: 'qrm_apply_failed_total{job="davit", pod="a"}', values: _x5 1x94 2x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: &both
          - {labels: '{alertname="DavitCheckpointDamaged"}', value: 1}
          - {labels: '{alertname="DavitAllocationNotApplied"}', value: 1}
      - {expr: ALERTS, eval_time: 90m, exp_samples: []}
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 105m, exp_samples: *both}
