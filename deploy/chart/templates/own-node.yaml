{{- /* RBAC cannot say "this node's", but the token of a pod names the pod's node. */}}
{{- define "davit.account" }}
  matchConditions:
    - name: account
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}"
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][?0].orValue("(none)")
{{- end }}

{{- $rules := include "davit.rules" . }}
{{- if and .Values.admissionPolicy $rules -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ .Release.Name }}-own-node}
spec:
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE, DELETE], apiVersions: ["*"], apiGroups: [""], resources: [nodes, nodes/status, pods, pods/status, pods/resize]}
      - {operations: [CREATE, UPDATE, DELETE], apiVersions: ["*"], apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources, customnoderesources/status]}
      - {operations: [CREATE, UPDATE, DELETE], apiVersions: ["*"], apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims/status]}
  {{- include "davit.account" . }}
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
    {{- if eq .Values.kind "dra" }}
    - expression: >-
        variables.resource != "resourceslices" ||
        variables.versions.all(each, each.spec.driver in {{ toJson .Values.dra.drivers }})
      message: this account may change only the slices of the drivers in the chart's value dra.drivers
      reason: Forbidden
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ .Release.Name }}-own-node}
spec: {policyName: {{ .Release.Name }}-own-node, validationActions: [Deny]}
{{- if contains "pods/eviction" $rules }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ .Release.Name }}-own-evictions}
spec:
  # An Eviction does not name a node, so it is checked against the pods of its namespace.
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {operations: [CREATE], apiVersions: ["*"], apiGroups: [""], resources: [pods/eviction]}
  {{- include "davit.account" . }}
  validations:
    - expression: params.metadata.name != request.name || params.spec.?nodeName.orValue("") == variables.node
      messageExpression: '"this account may evict only the pods of its own node, " + variables.node'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ .Release.Name }}-own-evictions}
spec:
  policyName: {{ .Release.Name }}-own-evictions
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
{{- end }}
{{- end }}
