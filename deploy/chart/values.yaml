# What the program is: device, dra, nri, reporter, eviction, qrm or agent. Required.
kind: ""
# The program's image. Required.
image: ""
imagePullSecrets: []
# Replaces the image's entry point.
command: []
args: []
# Further variables, as in a container's env.
env: []

dra:
  # The names of the program's drivers. It can publish no other's devices. Required for kind dra.
  drivers: []

# What an agent hosts or reads. Each gives it the permissions and mounts that this needs.
agent:
  reporters: true
  eviction: false
  qrm: false
  serviceProfiles: false

# The kubelet's --root-dir.
kubeletRoot: /var/lib/kubelet
# The node's directory for checkpoints.
stateDir: /var/lib/davit
# An SELinux type that may use the node's sockets and directories.
seLinuxType: spc_t
# Further paths of the node, as in {path: /run/containerd, writable: false}.
hostPaths: []
# Further ClusterRole rules.
rules: []
# Lets the pod on each node change only that node's objects.
admissionPolicy: true

# The port of the probes and of /metrics.
httpPort: 9400
# The defaults depend on the kind.
resources: {}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
podAnnotations: {}

# These two need the Prometheus Operator, which may select its objects by label.
monitoring:
  podMonitor: false
  alerts: false
  labels: {}
