{{/* What each kind needs of the API server: a list of ClusterRole rules, which may be empty. */}}
{{- define "davit.rules" }}
{{- if eq .Values.kind "dra" }}
- {apiGroups: [""], resources: [nodes], verbs: [get]}
- {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [update]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims/driver], resourceNames: {{ toJson .Values.dra.drivers }}, verbs: ["associated-node:update"]}
{{- else if eq .Values.kind "agent" }}
{{- with .Values.agent }}
{{- if .reporters }}
- {apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources], verbs: [get, list, watch, create, patch]}
- {apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources/status], verbs: [patch]}
{{- end }}
{{- if or .eviction .qrm }}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- if .eviction }}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
{{- end }}
{{- if .serviceProfiles }}
- {apiGroups: [workload.katalyst.kubewharf.io], resources: [serviceprofiledescriptors], verbs: [get]}
- {apiGroups: [config.katalyst.kubewharf.io], resources: [customnodeconfigs], verbs: [list, watch]}
{{- end }}
{{- end }}
{{- end }}
{{- range .Values.rules }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/*
What each kind needs of the node. "at" is the place in the container, where it differs, and "create"
marks a directory that the node may not have yet.
*/}}
{{- define "davit.mounts" }}
{{- $kind := .Values.kind }}
{{- $agent := ternary .Values.agent dict (eq $kind "agent") }}
{{- $kubelet := clean .Values.kubeletRoot }}
- {name: state, path: {{ quote .Values.stateDir }}, at: /var/lib/davit, writable: true, create: true}
{{- /* Over the container's own /sys/fs/cgroup, it would hide the memory limit from the JVM. */}}
- {name: cgroups, path: /sys/fs/cgroup, at: /host/sys/fs/cgroup, writable: {{ default false $agent.qrm }}}
{{- if eq $kind "device" }}
{{- /* The kubelet uses this directory whatever its root is. */}}
- {name: device-plugins, path: /var/lib/kubelet/device-plugins, writable: true}
- {name: pod-resources, path: {{ print $kubelet "/pod-resources" | quote }}, at: /var/lib/kubelet/pod-resources}
{{- else if eq $kind "dra" }}
- {name: plugins-registry, path: {{ print $kubelet "/plugins_registry" | quote }}, at: /var/lib/kubelet/plugins_registry, writable: true}
{{- else if ne $kind "nri" }}
- {name: plugin-socks, path: /var/lib/katalyst/plugin-socks, writable: true, create: true}
{{- end }}
{{- if has $kind (list "device" "dra") }}
- {name: dev, path: /dev}
- {name: cdi, path: /var/run/cdi, writable: true, create: true}
{{- end }}
{{- if or (eq $kind "nri") $agent.qrm }}
- {name: nri, path: /var/run/nri, writable: true, create: true}
{{- end }}
{{- if $agent.qrm }}
- {name: container-logs, path: /var/log/containers}
{{- end }}
{{- if $agent.eviction }}
- {name: eviction-notices, path: /opt/katalyst, writable: true, create: true}
{{- end }}
{{- range $index, $mount := .Values.hostPaths }}
- {name: host-path-{{ $index }}, path: {{ quote $mount.path }}, writable: {{ default false $mount.writable }}}
{{- end }}
{{- end }}

{{/* Requests cover the figures in docs/performance.md. The JVM gives half of a limit to its heap. */}}
{{- define "davit.resources" }}
{{- if eq .Values.kind "agent" }}
{requests: {cpu: 20m, memory: 128Mi}, limits: {memory: 256Mi}}
{{- else if eq .Values.kind "dra" }}
{requests: {cpu: 10m, memory: 112Mi}, limits: {memory: 192Mi}}
{{- else }}
{requests: {cpu: 10m, memory: 72Mi}, limits: {memory: 160Mi}}
{{- end }}
{{- end }}
