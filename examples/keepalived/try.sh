#!/usr/bin/env bash
# Runs the recipe between network namespaces, through failovers and returns, and then removes them.
# Usage, as root and with keepalived, ip and redis-cli in PATH: try.sh PATH_TO_RUSSET
set -euo pipefail
russet=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
# keepalived refuses scripts under a folder that others may write to, such as /tmp.
work=$(mktemp -d -p /run russet-keepalived.XXXXXX)
prefix=russet-$$
virtual=192.0.2.100
export REDISCLI_AUTH=change-me
declare -A server

on() { ip netns exec "$prefix-$1" "${@:2}"; }
ask() { on client timeout 2 redis-cli -h "$@" 2>/dev/null; }

clean_up() {
    [ $? = 0 ] || tail -n 30 "$work"/*/*.log
    for name in 1 2 client; do
        ip netns pids "$prefix-$name" | xargs -r kill -9 || true
        ip netns delete "$prefix-$name" || true
    done
    rm -rf "$work"
}
trap clean_up EXIT

await() {
    local began=$SECONDS
    until "${@:2}"; do
        ((SECONDS - began < 60)) || { echo "never: $1"; exit 1; }
        sleep 0.2
    done
    echo "after $((SECONDS - began)) s: $1"
}

serves() {
    [ -n "$(on "$1" ip -o address show to $virtual)" ] && [ "$(ask $virtual SET probe 1)" = OK ]
}

follows() {
    [[ $(ask "192.0.2.$1" INFO replication) = *master_link_status:up* ]] &&
        [ -z "$(on "$1" ip -o address show to $virtual)" ] &&
        [ "$(ask "192.0.2.$1" GET count)" = "$count" ]
}

write() {
    count=$((${count:-0} + 1))
    [ "$(ask $virtual INCR count)" = "$count" ]
}

start_server() {
    ip netns exec "$prefix-$1" "$russet" "$work/$1/russet.conf" --dir "$work/$1" >>"$work/$1/russet.log" &
    server[$1]=$!
    disown
}

start_machine() {
    local dir=$work/$1 swap="s/192\.0\.2\.1\b/OWN/; s/192\.0\.2\.2\b/192.0.2.$((3 - $1))/; s/OWN/192.0.2.$1/"
    ip netns add "$prefix-$1"
    on client ip link add "port$1" type veth peer name eth0 netns "$prefix-$1"
    on client ip link set "port$1" master switch up
    on "$1" ip address add "192.0.2.$1/24" dev eth0
    on "$1" ip link set eth0 up
    on "$1" ip link set lo up

    install -D -m 755 -t "$dir" "$here/check.sh" "$here/role.sh"
    echo "$REDISCLI_AUTH" >"$dir/russet.password"
    sed "$swap" "$here/russet.conf" >"$dir/russet.conf"
    sed "$swap; s|/etc/keepalived|$dir|" "$here/keepalived.conf" >"$dir/keepalived.conf"
    start_server "$1"
    on "$1" keepalived --dont-fork --log-console --no-syslog --vrrp -f "$dir/keepalived.conf" \
        --pid "$dir/main.pid" --vrrp_pid "$dir/vrrp.pid" >"$dir/keepalived.log" 2>&1 &
    disown
}

ip netns add "$prefix-client"
on client ip link add switch type bridge
on client ip address add 192.0.2.50/24 dev switch
on client ip link set switch up

start_machine 1
await "1 takes writes at the virtual address" serves 1
write
start_machine 2
await "2 follows it" follows 2

echo "The server on 1 is killed."
kill -9 "${server[1]}"
await "2 takes writes" serves 2
write
start_server 1
await "1 is back as a replica, with the new write" follows 1

echo "The cable of 2 is pulled."
on client ip link set port2 down
await "1 takes writes" serves 1
write
on client ip link set port2 up
await "2 is back as a replica, with the new write" follows 2

echo "The server on 1 restarts at once."
kill -9 "${server[1]}"
sleep 0.2
start_server 1
await "2 takes writes" serves 2
write
await "1 follows it" follows 1
echo "All $count writes are on both."
