# Sourced by the other scripts.

await() { # await WHAT COMMAND...
  local what=$1 deadline=$((SECONDS + 300))
  shift
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      echo "$what did not come up" >&2
      tail -n 15 "$NODE_DIR"/*.log >&2
      exit 1
    fi
    sleep 0.25
  done
}

# Reads from the API server, for much less CPU time than kubectl takes.
api() { # api PATH
  curl -fsS --noproxy '*' --cacert "$NODE_DIR/certs/apiserver.crt" \
    -H "Authorization: Bearer $(<"$NODE_DIR/admin.token")" "https://198.51.100.1$1"
}
