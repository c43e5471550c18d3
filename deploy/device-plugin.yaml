# A device plugin.
# deploy/render makes this file from deploy/chart and deploy/values/device-plugin.yaml.
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: "davit-device-plugin", namespace: "kube-system"}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: "davit-device-plugin"}
  updateStrategy:
    # The new instance is ready before the old one leaves.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "davit-device-plugin"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: system-node-critical
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      containers:
        - name: main
          image: "localhost/davit-examples:0.2.0"
          args: ["eni","--shared=8"]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: DAVIT_HTTP_PORT, value: "9401"}
            # Probes come from outside the pod. Only callers on its loopback see names.
            - {name: DAVIT_HTTP_ADDRESS, value: 0.0.0.0}
          ports: [{name: http, containerPort: 9401}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          resources: {"limits":{"memory":"160Mi"},"requests":{"cpu":"10m","memory":"72Mi"}}
          # The usual place is in /dev, which may be the node's.
          terminationMessagePath: /termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: "spc_t"}
          volumeMounts:
            - {name: state, mountPath: "/var/lib/davit"}
            - {name: cgroups, mountPath: "/host/sys/fs/cgroup", readOnly: true}
            - {name: device-plugins, mountPath: "/var/lib/kubelet/device-plugins"}
            - {name: pod-resources, mountPath: "/var/lib/kubelet/pod-resources", readOnly: true}
            - {name: dev, mountPath: "/dev", readOnly: true}
            - {name: cdi, mountPath: "/var/run/cdi"}
      volumes:
        - {name: state, hostPath: {path: "/var/lib/davit", type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: "/sys/fs/cgroup", type: Directory}}
        - {name: device-plugins, hostPath: {path: "/var/lib/kubelet/device-plugins", type: Directory}}
        - {name: pod-resources, hostPath: {path: "/var/lib/kubelet/pod-resources", type: Directory}}
        - {name: dev, hostPath: {path: "/dev", type: Directory}}
        - {name: cdi, hostPath: {path: "/var/run/cdi", type: DirectoryOrCreate}}
