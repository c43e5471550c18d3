# Sourced by with-node and with-vm: etcd, the API server, the scheduler and the controller manager.

add_administrator() { # add_administrator USER KUBECONFIG
  local token
  token=$(openssl rand -hex 16 | tee "$NODE_DIR/$1.token")
  echo "$token,$1,$1,system:masters" >>"$NODE_DIR/tokens.csv"
  cat >"$2" <<END
apiVersion: v1
kind: Config
current-context: node
clusters: [{name: node, cluster: {server: "https://198.51.100.1", certificate-authority: "$NODE_DIR/certs/apiserver.crt"}}]
users: [{name: $1, user: {token: "$token"}}]
contexts: [{name: node, context: {cluster: node, user: $1, namespace: default}}]
END
  chmod 600 "$2"
}

start_control_plane() {
  # The API server listens on its Service's address, so pods reach it without a kube-proxy.
  ip link set lo up
  ip address add 198.51.100.1/32 dev lo
  etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 >"$NODE_DIR/etcd.log" 2>&1 &
  openssl ecparam -name prime256v1 -genkey -noout -out "$NODE_DIR/sa.key"
  add_administrator admin "$KUBECONFIG"
  local user
  for user in kubelet scheduler controllers; do add_administrator $user "$NODE_DIR/$user.kubeconfig"; done
  cat >"$NODE_DIR/audit-policy.yaml" <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: Metadata, users: [kubelet], resources: [{group: resource.k8s.io}]}
- {level: None, users: [kubelet, scheduler, controllers, "system:apiserver"]}
- {level: None, nonResourceURLs: ["*"]}
- {level: Metadata}
END
  nodectl start apiserver

  kube-scheduler --kubeconfig "$NODE_DIR/scheduler.kubeconfig" --leader-elect=false --secure-port 0 \
    >"$NODE_DIR/scheduler.log" 2>&1 &
  local controllers=({resourceclaim,device-taint-eviction,daemonset,disruption,serviceaccount,root-ca-certificate-publisher}-controller)
  kube-controller-manager --kubeconfig "$NODE_DIR/controllers.kubeconfig" --leader-elect=false --secure-port 0 \
    "${controllers[@]/#/--controllers=}" --root-ca-file "$NODE_DIR/certs/apiserver.crt" \
    >"$NODE_DIR/controller-manager.log" 2>&1 &
  await "the default account" kubectl apply --server-side --validate=false -f "$here/default-account.yaml"
}
