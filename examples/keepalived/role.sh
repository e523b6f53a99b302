#!/bin/sh
# Usage: role.sh NO ONE | role.sh HOST PORT
set -eu
REDISCLI_AUTH=$(cat "$(dirname "$0")/russet.password")
export REDISCLI_AUTH

exec redis-cli -e REPLICAOF "$1" "$2"
