# A Ray cluster on Linux machines of your own, reached by SSH. See docs/clusters.md.
# Fill in the addresses, the user and the key, and put a long secret in ~/.ray/auth_token.
# Then, from the root of a clone:
#
#     pip wheel --no-deps --wheel-dir dist .
#     RAY_AUTH_MODE=token ray up --disable-usage-stats scripts/ray-cluster.yaml
#
# To stop a node, and no other Ray on its machine: cd ~/cgl-sweep && bash ray-node.sh
cluster_name: cgl-sweep
auth_mode: token # `ray up` copies this machine's ~/.ray/auth_token to the nodes

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]
auth:
  ssh_user: researcher
  # Ray copies this key to the head, which logs in to the workers. Make one for the cluster alone.
  ssh_private_key: ~/.ssh/cgl-sweep

file_mounts:
  ~/cgl-sweep/dist: ./dist
  ~/cgl-sweep/ray-node.sh: ./scripts/ray-node.sh

# Ray refuses a node whose Python differs from the head's even in the last number, so uv fetches
# the same one for all.
setup_commands:
  - python3 -m venv ~/cgl-sweep/tools && ~/cgl-sweep/tools/bin/pip install uv
  - ~/cgl-sweep/tools/bin/uv venv --seed --allow-existing --python 3.11.13 ~/cgl-sweep/venv
  - ~/cgl-sweep/venv/bin/pip install torch==2.13.0 ~/cgl-sweep/dist/*.whl
  - ~/cgl-sweep/venv/bin/pip install --force-reinstall --no-deps ~/cgl-sweep/dist/*.whl

head_start_ray_commands:
  - >-
    cd ~/cgl-sweep && . venv/bin/activate &&
    RAY_AUTH_MODE=token RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
    bash ray-node.sh ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config="$HOME/ray_bootstrap_config.yaml"

worker_start_ray_commands:
  - >-
    cd ~/cgl-sweep && . venv/bin/activate &&
    RAY_AUTH_MODE=token bash ray-node.sh ray start --address=$RAY_HEAD_IP:6379
    --disable-usage-stats
