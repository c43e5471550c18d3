# A DRA driver, with the permissions that every driver needs.
apiVersion: v1
kind: ServiceAccount
metadata: {name: davit-dra-driver, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: davit-dra-driver}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: davit-dra-driver}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: davit-dra-driver}
subjects: [{kind: ServiceAccount, name: davit-dra-driver, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: davit-dra-driver, namespace: kube-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: davit-dra-driver}
  updateStrategy:
    # The new instance registers before the old one leaves.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: davit-dra-driver}
    spec:
      serviceAccountName: davit-dra-driver
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: main
          image: localhost/davit-examples:0.2.0
          args: [dra-driver, --http-port=9402, --http-address=0.0.0.0]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports: [{name: http, containerPort: 9402}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 192Mi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: plugins-registry, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: state, mountPath: /var/lib/davit}
            - {name: cdi, mountPath: /var/run/cdi}
      volumes:
        - {name: plugins-registry, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}
        - {name: state, hostPath: {path: /var/lib/davit, type: DirectoryOrCreate}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
