# Sourced by with-node and with-vm: containerd and the kubelet. They set CGROUP_DRIVER and
# CGROUP_ROOT, and NRI_TIMEOUT if the runtime is to wait longer for its plugins.

import_busybox() {
  local image=/run/busybox-image
  mkdir -p "$image"/root/{bin,tmp}
  cp "$(type -P busybox)" "$image/root/bin/"
  chroot "$image/root" /bin/busybox --install -s /bin
  tar -C "$image/root" -cf "$image/layer.tar" .
  printf '{"architecture":"%s","os":"linux","config":{"Env":["PATH=/bin"],"Cmd":["sleep","86400"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(dpkg --print-architecture)" "$(sha256sum <"$image/layer.tar" | cut -d' ' -f1)" >"$image/config.json"
  echo '[{"Config":"config.json","RepoTags":["localhost/busybox:test"],"Layers":["layer.tar"]}]' >"$image/manifest.json"
  tar -C "$image" -c manifest.json config.json layer.tar | ctr -n k8s.io images import - >/dev/null
}

start_containerd() {
  mkdir -p "$NODE_DIR"/{cni,containerd.d}
  cat >"$NODE_DIR/containerd.toml" <<END
version = 2
root = "/var/lib/containerd"
imports = ["$NODE_DIR/containerd.d/*.toml"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/busybox:test"
  restrict_oom_score_adj = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  enable_cdi = true # from containerd 1.7
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    options = { SystemdCgroup = $([[ $CGROUP_DRIVER == systemd ]] && echo true || echo false) }
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"
    conf_dir = "$NODE_DIR/cni"
END
  [[ -z ${NRI_TIMEOUT:-} ]] || cat >>"$NODE_DIR/containerd.toml" <<END
[plugins."io.containerd.nri.v1.nri"]
  plugin_registration_timeout = "$NRI_TIMEOUT"
  plugin_request_timeout = "$NRI_TIMEOUT"
END
  cat >"$NODE_DIR/cni/pods.conflist" <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp",
  "ipam": {"type": "host-local", "subnet": "198.18.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
  nodectl start containerd
  import_busybox
}

node_is_ready() { [[ $(api "/api/v1/nodes/$NODE_NAME") == *'"KubeletReady"'* ]]; }

start_kubelet() {
  mkdir -p "$NODE_DIR/static-pods"
  cat >"$NODE_DIR/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
address: 192.0.2.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: $CGROUP_DRIVER
cgroupRoot: "$CGROUP_ROOT"
failCgroupV1: false
enforceNodeAllocatable: []
failSwapOn: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 10Mi}
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
nodeStatusUpdateFrequency: $([[ -n ${IN_VM:-} ]] && echo 10s || echo 1s)
# The default. Left out, it would follow the line above, and rewrite an unchanged Node each second.
nodeStatusReportFrequency: 5m
resolvConf: ""
staticPodPath: $NODE_DIR/static-pods
END
  nodectl start kubelet
  await kubelet node_is_ready
}
