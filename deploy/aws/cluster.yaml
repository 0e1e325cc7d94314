# A Ray cluster on AWS, whose workers are spot instances that exist only while a fit needs them.
# From the top of a checkout:
#
#   python -m build --wheel && ray up deploy/aws/cluster.yaml
#
# The security group that Ray makes admits SSH and the cluster's own machines, and nothing else.
cluster_name: skerry
auth_mode: token
max_workers: 16
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false # so `ray down` also deletes the head's disk: fetch your runs first

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py311-cpu
  container_name: skerry
  run_options:
    - --ulimit nofile=65536:65536
    - --env RAY_USAGE_STATS_ENABLED=0
    - --env RAY_USAGE_STATS_REPORT_URL=
    - --env SKERRY_WAIT_SECONDS=1800 # for the first worker to boot
    - --volume /home/ubuntu/runs:/home/ray/runs

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # its CPUs are for coordinators
    node_config:
      InstanceType: m7a.xlarge
  workers: # of one type, since results repeat exactly only on one class of processor
    resources: {}
    min_workers: 0
    max_workers: 16
    node_config:
      InstanceType: c7a.8xlarge
      InstanceMarketOptions: { MarketType: spot }

file_mounts:
  ~/skerry/dist: dist
  ~/skerry/constraints.txt: constraints.txt

initialization_commands:
  - mkdir -p /home/ubuntu/runs
setup_commands:
  - pip install --constraint ~/skerry/constraints.txt ~/skerry/dist/skerry-0.2.0-py3-none-any.whl
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
