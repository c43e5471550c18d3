{{- $metadata := dict "name" .Release.Name "namespace" .Release.Namespace "labels" .Values.monitoring.labels | toJson }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ $metadata }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: {{ quote .Release.Name }}}
  podMetricsEndpoints:
    - port: http
      relabelings: [{sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}]
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ $metadata }}
spec:
  {{- /* The operator names a PodMonitor's job NAMESPACE/NAME. */}}
  {{- .Files.Get "alerts.yaml" | replace "job=\"davit\"" (printf "job=\"%s/%s\"" .Release.Namespace .Release.Name) | nindent 2 }}
{{- end }}
