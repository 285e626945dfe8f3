#!/usr/bin/env bash
# Run a sweep on a Ray cluster that lasts as long as one Slurm job. See docs/clusters.md.
#
#     sbatch --nodes 4 scripts/slurm.sh --grid paper --data my-network/ --out "$PWD/paper"
#
# Activate the environment first: every node needs it. Submit the same line again to continue.
#SBATCH --job-name=cgl-sweep
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --signal=B:TERM@120
set -euo pipefail

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
head=$(getent ahostsv4 "${nodes[0]}" | awk 'NR == 1 { print $1 }')
port=${RAY_PORT:-6379}

# The token goes by the environment, which srun passes on, and so appears in no list of processes.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
export RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9 # a head reports even that reports are off

# With this file in its home, Ray asks no cloud-metadata service where it runs.
private=$(mktemp -d)
echo '{}' >"$private/ray_bootstrap_config.yaml"
echo "$RAY_AUTH_TOKEN" >"$private/token"
echo "The dashboard's token is in $private/token on ${nodes[0]}" >&2

started=()
trap 'kill "${started[@]}" 2>/dev/null || true; wait; rm -rf "$private"' EXIT

# Slurm runs this script on the first node.
HOME=$private ray start --head --block --node-ip-address="$head" --port="$port" \
    --dashboard-host=127.0.0.1 --num-cpus="$SLURM_CPUS_ON_NODE" &
started+=($!)
for _ in {1..120}; do
    ray health-check --address="$head:$port" >/dev/null 2>&1 && break
    sleep 1
done
for node in "${nodes[@]:1}"; do
    srun --nodes=1 --ntasks=1 --nodelist="$node" ray start --block --address="$head:$port" &
    started+=($!)
done

python -m sweep.run --address "$head:$port" --wait-for-nodes 300 "$@" &
sweep=$!
trap 'kill "$sweep"; wait "$sweep"' TERM # two minutes before the time limit
wait "$sweep"
