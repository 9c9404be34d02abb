#!/bin/sh
# Writes the .env that both Compose and Kustomize read. The passwords are hex, since they go into URLs.
set -eu
cd "$(dirname "$0")"
if [ -e .env ]; then
  echo "$PWD/.env exists, and is kept: stored data depends on its passwords." >&2
  exit 1
fi

random() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }

umask 077
cat >.env <<END
PUBLIC_URL=${1:-http://localhost:4100}
NATS_PASSWORD=$(random)
NATS_ROUTE_PASSWORD=$(random)
POSTGRES_PASSWORD=$(random)
TIDEMARK_SECRET=$(random)
END
echo "Wrote $PWD/.env"
