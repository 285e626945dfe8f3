#!/usr/bin/env bash
# Run a sweep on a Ray cluster that lasts as long as one Slurm job. See docs/clusters.md.
#
#     sbatch --nodes 4 scripts/slurm.sh --grid paper --data my-network/ --out "$PWD/paper"
#
# Activate the environment first: every node needs it. Submit the same line again to continue.
# For GPUs, add your site's option to sbatch, such as --gpus-per-node=4.
#SBATCH --job-name=cgl-sweep
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --signal=B:TERM@120
set -euo pipefail

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
if ((${#nodes[@]} == 1)); then
    head=127.0.0.1
    export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 # on Linux too: loopback only
else
    # Debian and Ubuntu give a machine's own name a loopback address, which no other node can use.
    head=$({ getent ahostsv4 "${nodes[0]}" || true; hostname -I; } |
        awk '!found && $1 !~ /^127\./ { found = $1 } END { print found }')
fi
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
finish() {
    kill -- "${started[@]}" 2>/dev/null || true
    # Ray can hang as it stops, which would hold the nodes until the job's time limit.
    for _ in {1..30}; do
        kill -0 -- "${started[@]}" 2>/dev/null || break
        sleep 1
    done
    kill -KILL -- "${started[@]}" 2>/dev/null || true
    rm -rf "$private"
}
trap finish EXIT

# Slurm runs this script on the first node. Python must still find what is in the real home.
# With --block, Ray would end the head when its client server, which nothing here uses, times out
# on a slow start. So the head runs on as a process group of its own.
for attempt in 1 2 3; do
    set -m
    PYTHONUSERBASE=$(python -c 'import site; print(site.getuserbase())') HOME=$private \
        ray start --head --node-ip-address="$head" --port="$port" \
        --dashboard-host=127.0.0.1 --num-cpus="$SLURM_CPUS_ON_NODE" >/dev/null 2>"$private/log" &
    set +m
    started=("-$!")
    wait $! && break
    kill -KILL -- "${started[@]}" 2>/dev/null || true
    if ((attempt == 3)); then
        echo "error: Ray did not start in 3 attempts. It said: $(tail -n 5 "$private/log")" >&2
        exit 2
    fi
done
for node in "${nodes[@]:1}"; do
    srun --nodes=1 --ntasks=1 --nodelist="$node" ray start --block --address="$head:$port" &
    started+=($!)
done

python -m sweep.run --address "$head:$port" --wait-for-nodes 300 "$@" &
sweep=$!
trap 'kill "$sweep"; wait "$sweep"' TERM # two minutes before the time limit
wait "$sweep"
