{{- $mounts := include "davit.mounts" . | fromYamlArray -}}
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ quote .Release.Name }}, namespace: {{ quote .Release.Namespace }}}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: {{ quote .Release.Name }}}
  updateStrategy:
    # The new instance is ready before the old one leaves.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ quote .Release.Name }}}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- if include "davit.rules" . }}
      serviceAccountName: {{ quote .Release.Name }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      enableServiceLinks: false
      priorityClassName: system-node-critical
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      containers:
        - name: main
          image: {{ quote .Values.image }}
          {{- with .Values.command }}
          command: {{ toJson . }}
          {{- end }}
          {{- with .Values.args }}
          args: {{ toJson . }}
          {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: DAVIT_HTTP_PORT, value: "{{ .Values.httpPort }}"}
            # Probes come from outside the pod. Only callers on its loopback see names.
            - {name: DAVIT_HTTP_ADDRESS, value: 0.0.0.0}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports: [{name: http, containerPort: {{ .Values.httpPort }}}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          resources: {{ mergeOverwrite (include "davit.resources" . | fromYaml) .Values.resources | toJson }}
          # The usual place is in /dev, which may be the node's.
          terminationMessagePath: /termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: {{ quote .Values.seLinuxType }}}
          volumeMounts:
            {{- range $mounts }}
            - {name: {{ .name }}, mountPath: {{ default .path .at | quote }}{{ if not .writable }}, readOnly: true{{ end }}}
            {{- end }}
      volumes:
        {{- range $mounts }}
        - {name: {{ .name }}, hostPath: {path: {{ quote .path }}, type: {{ if .create }}DirectoryOrCreate{{ else }}Directory{{ end }}}}
        {{- end }}
