# Sourced by with-node and nodectl.

await() { # await WHAT COMMAND...
  local what=$1 deadline=$((SECONDS + 180))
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
