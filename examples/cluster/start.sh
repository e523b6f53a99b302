#!/usr/bin/env bash
# Runs three primaries and three replicas on this machine until Ctrl-C, and then removes their files.
# Arguments go to every node. RUSSET names a built program, PORT the first port and HOST the address.
set -euo pipefail

if [ -z "${RUSSET:-}" ]; then
  cd "$(dirname "$0")/../.."
  cargo build --release
  RUSSET=${CARGO_TARGET_DIR:-target}/release/russet
fi
host=${HOST:-127.0.0.1} first=${PORT:-7000}
folder=$(mktemp -d) nodes=()
trap 'kill "${nodes[@]}" 2>/dev/null || true; wait; rm -r "$folder"' EXIT
trap 'exit 0' INT TERM

# Sends a command to a node, and prints the first line of its reply's text.
ask() (
  exec 3<>"/dev/tcp/$host/$((first + $1))"
  printf '%s\r\n' "${*:2}" >&3
  read -r line <&3
  if [[ $line == \$* ]]; then read -r line <&3; fi
  echo "${line%$'\r'}"
) 2>/dev/null

insist() {
  for _ in {1..600}; do
    [ "$(ask "${@:2}")" = "$1" ] && return
    kill -0 "${nodes[$2]}" 2>/dev/null || break
    sleep 0.1
  done
  echo "node $2 does not answer '${*:3}' with $1:" >&2
  cat "$folder/$2/log" >&2
  exit 1
}

for node in {0..5}; do
  mkdir "$folder/$node"
  "$RUSSET" --dir "$folder/$node" --bind "$host" --port $((first + node)) --save "" \
    --cluster-enabled yes --cluster-node-timeout 2000 --repl-diskless-sync-delay 0 \
    --shutdown-timeout 0 "$@" >"$folder/$node/log" 2>&1 &
  nodes+=($!)
done
# Another server may have one of the ports, and must not be drawn in.
for node in {0..5}; do
  until grep -q 'Ready to accept' "$folder/$node/log"; do
    kill -0 "${nodes[$node]}" 2>/dev/null || { cat "$folder/$node/log" >&2; exit 1; }
    sleep 0.05
  done
done
for node in 0 1 2; do
  insist +OK $node CLUSTER ADDSLOTSRANGE $((node * 16384 / 3)) $(((node + 1) * 16384 / 3 - 1))
done
for node in {1..5}; do insist +OK "$node" CLUSTER MEET "$host" "$first"; done
for node in 3 4 5; do insist +OK $node CLUSTER REPLICATE "$(ask $((node - 3)) CLUSTER MYID)"; done
for node in {0..5}; do insist cluster_state:ok "$node" CLUSTER INFO; done

echo "The cluster is up: redis-cli -c -h $host -p $first"
echo "Its processes are ${nodes[*]}, and its logs are in $folder."
wait
