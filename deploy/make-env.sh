#!/bin/sh
# Writes .env with a new random value for every password and token. An existing one is never replaced.
set -eu
cd "$(dirname "$0")"
if [ -e .env ]; then
  echo ".env exists, and was left as it is."
  exit
fi
umask 077
for name in CLICKHOUSE_COLLECTOR_PASSWORD CLICKHOUSE_READER_PASSWORD GRAFANA_ADMIN_PASSWORD GRAFANA_SECRET_KEY \
  SPANGATE_INGEST_TOKENS SPANGATE_READ_TOKENS SPANGATE_ADMIN_TOKENS; do
  echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done >.env
echo COMPOSE_PROJECT_NAME=spangate >>.env
echo "Wrote .env. It has the tokens, and the password of Grafana's user admin."
