# Sourced by with-node and with-vm, which run a second time as the first process of private network,
# mount and PID namespaces. Whatever that process starts ends with it.

node_cgroups() { compgen -G "/sys/fs/cgroup/*/${NODE_DIR##*/}" || compgen -G "/sys/fs/cgroup/${NODE_DIR##*/}*"; }

tear_down() {
  jobs -pr | xargs -r kill -KILL
  # Cgroups are the machine's. One is busy until the kernel has ended its processes.
  local cgroups tries=100
  while cgroups=$(node_cgroups) && ((tries--)); do
    xargs -I{} find {} -depth -type d -delete <<<"$cgroups" 2>/dev/null || sleep 0.1
  done
  [[ -n ${KEEP_NODE_DIR:-} ]] || rm -rf "$NODE_DIR"
}

# Returns only in the second run.
enter_namespaces() { # enter_namespaces COMMAND...
  if [[ $$ -eq 1 && -n ${NODE_DIR:-} ]]; then
    mount --make-rshared /
    mount -t tmpfs tmpfs /run
    return
  fi
  [[ $# -gt 0 ]] || { echo "usage: ${0##*/} COMMAND [ARG...]" >&2; exit 2; }
  [[ $EUID -eq 0 ]] || { echo "${0##*/}: needs root, for namespaces and containers" >&2; exit 2; }
  local programs
  programs=$("$here/install")
  NODE_DIR=$(mktemp -d /tmp/node.XXXXXX)
  export NODE_DIR PATH="$here:$programs:$PATH" K8S=${K8S:-1.37} KUBECONFIG=$NODE_DIR/kubeconfig NODE_NAME=node-1
  export CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1
  trap tear_down EXIT
  # In the background, so that a signal ends the wait and reaches the trap.
  unshare --net --mount --pid --fork --kill-child --mount-proc "$here/${0##*/}" "$@" <&0 &
  wait $!
  exit
}
