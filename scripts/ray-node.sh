#!/usr/bin/env bash
# Stop the Ray node that this script last started from this folder, and no other Ray on the host.
# Then, if there are arguments, run them in the background: `ray start …`. For ray-cluster.yaml.
set -euo pipefail

# The running node holds the lock, so a process id from before a reboot is never used.
exec 9>>ray.lock
if ! flock --nonblock 9; then
    kill -- "-$(cat ray.pid)" # its process group
    flock --timeout 60 9 || { echo "the Ray node of $PWD/ray.pid does not stop" >&2; exit 1; }
fi
[ $# -gt 0 ] || exit 0

: >ray.log
set -m # gives it a process group of its own
PYTHONUNBUFFERED=1 nohup "$@" --block >ray.log 2>&1 </dev/null &
echo $! >ray.pid
until grep -q "Ray runtime started" ray.log; do
    kill -0 $! 2>/dev/null || { cat ray.log >&2; exit 1; }
    sleep 1
done
