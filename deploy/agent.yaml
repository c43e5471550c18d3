# A node agent that hosts reporter, eviction and QRM plugins. It needs Katalyst's CRDs.
apiVersion: v1
kind: ServiceAccount
metadata: {name: davit-agent, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: davit-agent}
rules:
  # Reporters
  - {apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources/status], verbs: [patch]}
  # Eviction and QRM
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # Eviction
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: davit-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: davit-agent}
subjects: [{kind: ServiceAccount, name: davit-agent, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: davit-agent, namespace: kube-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: davit-agent}
  updateStrategy:
    # One agent at a time, so that no pod is evicted or admitted twice.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: davit-agent}
    spec:
      serviceAccountName: davit-agent
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: main
          image: localhost/davit-examples:0.2.0
          args: [agent, --eviction, --qrm=best-effort, --http-port=9403, --http-address=0.0.0.0]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports: [{name: http, containerPort: 9403}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          resources:
            requests: {cpu: 20m, memory: 160Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: plugin-socks, mountPath: /var/lib/katalyst/plugin-socks}
            - {name: state, mountPath: /var/lib/davit}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            - {name: eviction-notices, mountPath: /opt/katalyst}
      volumes:
        - {name: plugin-socks, hostPath: {path: /var/lib/katalyst/plugin-socks, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/davit, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: container-logs, hostPath: {path: /var/log/containers, type: Directory}}
        - {name: eviction-notices, hostPath: {path: /opt/katalyst, type: DirectoryOrCreate}}
