# A device plugin. It needs no API server.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: davit-device-plugin, namespace: kube-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: davit-device-plugin}
  updateStrategy:
    # The new instance registers before the old one leaves.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: davit-device-plugin}
    spec:
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: main
          image: localhost/davit-examples:0.2.0
          args: [eni, --shared=8, --http-port=9401, --http-address=0.0.0.0]
          ports: [{name: http, containerPort: 9401}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          resources:
            requests: {cpu: 10m, memory: 96Mi}
            limits: {memory: 160Mi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
      volumes:
        - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
