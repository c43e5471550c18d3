# A reporter plugin, for a Katalyst or Davit agent. An eviction or QRM plugin differs in its
# arguments alone. The state directory is for plugins that keep checkpoints.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: davit-katalyst-plugin, namespace: kube-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: davit-katalyst-plugin}
  updateStrategy:
    # The new instance registers before the old one leaves.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: davit-katalyst-plugin}
    spec:
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: main
          image: localhost/davit-examples:0.2.0
          args: [reporter, --http-port=9404, --http-address=0.0.0.0]
          ports: [{name: http, containerPort: 9404}]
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
            - {name: plugin-socks, mountPath: /var/lib/katalyst/plugin-socks}
            - {name: state, mountPath: /var/lib/davit}
      volumes:
        - {name: plugin-socks, hostPath: {path: /var/lib/katalyst/plugin-socks, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/davit, type: DirectoryOrCreate}}
