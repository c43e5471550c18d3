# Prometheus alerts for the failures that need a person. The chart puts a release's own job in place
# of "davit". A counter has no series before its first count, which increase() alone would miss.
groups:
  - name: davit
    rules:
      - alert: DavitDown
        expr: up{job="davit"} == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} has not answered for 10 minutes. Read its previous log."
      - alert: DavitNotReady
        expr: component_ready{job="davit"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} has not been ready for 15 minutes. Its /readyz says why, through kubectl port-forward."
      - alert: DavitDevicesUnhealthy
        expr: '{__name__=~"device_plugin_devices|dra_devices", job="davit", health=~"(?i)unhealthy"} > 0'
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} has had unhealthy devices for 30 minutes."
      - alert: DavitCheckpointDamaged
        expr: >-
          checkpoint_damaged_total{job="davit"} > 0
          unless checkpoint_damaged_total{job="davit"} == checkpoint_damaged_total{job="davit"} offset 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} has set a damaged checkpoint aside. Check the node's disk."
      - alert: DavitAllocationNotApplied
        expr: >-
          qrm_apply_failed_total{job="davit"} > 0
          unless qrm_apply_failed_total{job="davit"} == qrm_apply_failed_total{job="davit"} offset 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} could not give a container its allocation, so it may share exclusive CPUs."
