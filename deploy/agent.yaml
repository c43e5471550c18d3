# A node agent that hosts reporter, eviction and QRM plugins. It needs Katalyst's CRDs.
# deploy/render makes this file from deploy/chart and deploy/values/agent.yaml.
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: "davit-agent", namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "davit-agent"}
rules:
  - {apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "davit-agent"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "davit-agent"}
subjects: [{kind: ServiceAccount, name: "davit-agent", namespace: "kube-system"}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: "davit-agent", namespace: "kube-system"}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: "davit-agent"}
  updateStrategy:
    # The new instance is ready before the old one leaves.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "davit-agent"}
    spec:
      serviceAccountName: "davit-agent"
      enableServiceLinks: false
      priorityClassName: system-node-critical
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      containers:
        - name: main
          image: "localhost/davit-examples:0.2.0"
          args: ["agent","--eviction","--qrm=best-effort"]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: DAVIT_HTTP_PORT, value: "9403"}
            # Probes come from outside the pod. Only callers on its loopback see names.
            - {name: DAVIT_HTTP_ADDRESS, value: 0.0.0.0}
          ports: [{name: http, containerPort: 9403}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          resources: {"limits":{"memory":"256Mi"},"requests":{"cpu":"20m","memory":"128Mi"}}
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
            - {name: cgroups, mountPath: "/host/sys/fs/cgroup"}
            - {name: plugin-socks, mountPath: "/var/lib/katalyst/plugin-socks"}
            - {name: nri, mountPath: "/var/run/nri"}
            - {name: container-logs, mountPath: "/var/log/containers", readOnly: true}
            - {name: eviction-notices, mountPath: "/opt/katalyst"}
      volumes:
        - {name: state, hostPath: {path: "/var/lib/davit", type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: "/sys/fs/cgroup", type: Directory}}
        - {name: plugin-socks, hostPath: {path: "/var/lib/katalyst/plugin-socks", type: DirectoryOrCreate}}
        - {name: nri, hostPath: {path: "/var/run/nri", type: DirectoryOrCreate}}
        - {name: container-logs, hostPath: {path: "/var/log/containers", type: Directory}}
        - {name: eviction-notices, hostPath: {path: "/opt/katalyst", type: DirectoryOrCreate}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: davit-agent-own-node}
spec:
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE, DELETE], apiVersions: ["*"], apiGroups: [""], resources: [nodes, nodes/status, pods, pods/status, pods/resize]}
      - {operations: [CREATE, UPDATE, DELETE], apiVersions: ["*"], apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources, customnoderesources/status]}
      - {operations: [CREATE, UPDATE, DELETE], apiVersions: ["*"], apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims/status]}
  matchConditions:
    - name: account
      expression: request.userInfo.username == "system:serviceaccount:kube-system:davit-agent"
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: davit-agent-own-evictions}
spec:
  # An Eviction does not name a node, so it is checked against the pods of its namespace.
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {operations: [CREATE], apiVersions: ["*"], apiGroups: [""], resources: [pods/eviction]}
  matchConditions:
    - name: account
      expression: request.userInfo.username == "system:serviceaccount:kube-system:davit-agent"
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][?0].orValue("(none)")
  validations:
    - expression: params.metadata.name != request.name || params.spec.?nodeName.orValue("") == variables.node
      messageExpression: '"this account may evict only the pods of its own node, " + variables.node'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: davit-agent-own-node}
spec: {policyName: davit-agent-own-node, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: davit-agent-own-evictions}
spec:
  policyName: davit-agent-own-evictions
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
