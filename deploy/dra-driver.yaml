# A DRA driver.
# deploy/render makes this file from deploy/chart and deploy/values/dra-driver.yaml.
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: "davit-dra-driver", namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "davit-dra-driver"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [update]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/driver], resourceNames: ["dra.example.com"], verbs: ["associated-node:update"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "davit-dra-driver"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "davit-dra-driver"}
subjects: [{kind: ServiceAccount, name: "davit-dra-driver", namespace: "kube-system"}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: "davit-dra-driver", namespace: "kube-system"}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: "davit-dra-driver"}
  updateStrategy:
    # The new instance is ready before the old one leaves.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "davit-dra-driver"}
    spec:
      serviceAccountName: "davit-dra-driver"
      enableServiceLinks: false
      priorityClassName: system-node-critical
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      containers:
        - name: main
          image: "localhost/davit-examples:0.2.0"
          args: ["dra-driver"]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: DAVIT_HTTP_PORT, value: "9402"}
            # Probes come from outside the pod. Only callers on its loopback see names.
            - {name: DAVIT_HTTP_ADDRESS, value: 0.0.0.0}
          ports: [{name: http, containerPort: 9402}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          resources: {"limits":{"memory":"192Mi"},"requests":{"cpu":"10m","memory":"112Mi"}}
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
            - {name: plugins-registry, mountPath: "/var/lib/kubelet/plugins_registry"}
            - {name: dev, mountPath: "/dev", readOnly: true}
            - {name: cdi, mountPath: "/var/run/cdi"}
      volumes:
        - {name: state, hostPath: {path: "/var/lib/davit", type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: "/sys/fs/cgroup", type: Directory}}
        - {name: plugins-registry, hostPath: {path: "/var/lib/kubelet/plugins_registry", type: Directory}}
        - {name: dev, hostPath: {path: "/dev", type: Directory}}
        - {name: cdi, hostPath: {path: "/var/run/cdi", type: DirectoryOrCreate}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: davit-dra-driver-own-node}
spec:
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE, DELETE], apiVersions: ["*"], apiGroups: [""], resources: [nodes, nodes/status, pods, pods/status, pods/resize]}
      - {operations: [CREATE, UPDATE, DELETE], apiVersions: ["*"], apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources, customnoderesources/status]}
      - {operations: [CREATE, UPDATE, DELETE], apiVersions: ["*"], apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims/status]}
  matchConditions:
    - name: account
      expression: request.userInfo.username == "system:serviceaccount:kube-system:davit-dra-driver"
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][?0].orValue("(none)")
    - name: resource
      expression: request.resource.resource
    - name: versions
      expression: "[dyn(object), dyn(oldObject)].filter(each, each != null)"
  validations:
    - expression: >-
        variables.versions.all(each,
          variables.resource in ["nodes", "customnoderesources"] ? each.metadata.name == variables.node :
          variables.resource in ["pods", "resourceslices"] ? each.spec.?nodeName.orValue("") == variables.node :
          each.?status.?allocation.?nodeSelector.?nodeSelectorTerms.orValue([]).exists(term,
            term.?matchFields.orValue([]).exists(field, field.values == [variables.node])))
      messageExpression: '"this account may change only the " + variables.resource + " of its own node, " + variables.node'
      reason: Forbidden
    - expression: >-
        variables.resource != "resourceslices" ||
        variables.versions.all(each, each.spec.driver in ["dra.example.com"])
      message: this account may change only the slices of the drivers in the chart's value dra.drivers
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: davit-dra-driver-own-node}
spec: {policyName: davit-dra-driver-own-node, validationActions: [Deny]}
