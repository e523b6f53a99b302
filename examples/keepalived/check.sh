#!/bin/sh
# Usage: check.sh VIRTUAL_ADDRESS
# Fails unless the server answers, and is the primary if this machine has the address.
# A server that has restarted between two checks answers, but as a replica.
set -eu
REDISCLI_AUTH=$(cat "$(dirname "$0")/russet.password")
export REDISCLI_AUTH

[ "$(redis-cli PING)" = PONG ]
[ -z "$(ip -o address show to "$1")" ] || [ "$(redis-cli ROLE | head -n 1)" = master ]
