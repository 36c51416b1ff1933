#!/bin/sh
# Writes deploy/.env with fresh secrets for compose.yaml. It never overwrites one: the volumes keep the first passwords.
set -euC
umask 077
for name in MYSQL_PASSWORD REDIS_PASSWORD RABBITMQ_PASSWORD TIDINGS_JWT_SECRET TIDINGS_API_KEY TIDINGS_CLUSTER_SECRET; do
  echo "$name=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')"
done > "$(dirname "$0")/.env"
