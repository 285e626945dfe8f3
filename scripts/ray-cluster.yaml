# A Ray cluster on machines of your own, reached by SSH. See docs/clusters.md.
# Fill in the addresses and the user. Put the same secret in ~/.ray/auth_token on every machine,
# this one included. Then, from the root of a clone:
#
#     python -m build --wheel && RAY_AUTH_MODE=token ray up --disable-usage-stats scripts/ray-cluster.yaml
cluster_name: cgl-sweep

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]
auth:
  ssh_user: researcher

min_workers: 2 # both: the number of worker_ips
max_workers: 2

file_mounts:
  ~/cgl-sweep/dist: ./dist

setup_commands:
  - python3 -m venv ~/cgl-sweep/venv
  - ~/cgl-sweep/venv/bin/pip install torch==2.13.0 ~/cgl-sweep/dist/*.whl
  - ~/cgl-sweep/venv/bin/pip install --force-reinstall --no-deps ~/cgl-sweep/dist/*.whl

head_start_ray_commands:
  - >-
    . ~/cgl-sweep/venv/bin/activate && ray stop &&
    RAY_AUTH_MODE=token RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - >-
    . ~/cgl-sweep/venv/bin/activate && ray stop &&
    RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
