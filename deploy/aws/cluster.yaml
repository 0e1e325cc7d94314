# A Ray cluster on AWS, whose workers are spot instances that exist only while a fit needs them.
# From the top of a checkout, with the second command once for an account:
#
#   python -m build --wheel && ray up deploy/aws/cluster.yaml
#   aws iam put-role-policy --role-name ray-autoscaler-v1 --policy-name find-image \
#     --policy-document file://deploy/aws/find-image.json
#
# The security group that Ray makes admits SSH and the cluster's own machines, and nothing else.
cluster_name: skerry
auth_mode: token
max_workers: 16
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: true # so `ray down` only stops the head, and the runs on its disk are kept

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py311-cpu
  container_name: skerry
  run_options:
    - --ulimit nofile=65536:65536
    - --env RAY_USAGE_STATS_ENABLED=0
    - --env RAY_USAGE_STATS_REPORT_URL=
    - --env RAY_max_direct_call_object_size=4000000 # for the sums that workers exchange
    - --env SKERRY_WAIT_SECONDS=1800 # for the first worker to boot
    - --volume /home/ubuntu/runs:/home/ray/runs

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # its CPUs are for coordinators
    node_config:
      InstanceType: m7a.xlarge
      # Amazon's current Ubuntu with Docker, in any region. Ray's own choice is Ubuntu 18.04.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      BlockDeviceMappings: [{ DeviceName: /dev/sda1, Ebs: { VolumeSize: 200 } }]
  workers: # of one type, since results repeat exactly only on one class of processor
    resources: {}
    min_workers: 0
    max_workers: 16
    node_config:
      InstanceType: c7a.8xlarge
      ImageId: *image
      InstanceMarketOptions: { MarketType: spot }

file_mounts:
  ~/skerry/dist: dist
  ~/skerry/constraints.txt: constraints.txt

initialization_commands:
  - mkdir -p /home/ubuntu/runs
setup_commands:
  # pip would keep an installed skerry of the same release, whose code may be older.
  - pip uninstall --yes skerry
  - >-
    pip install --constraint ~/skerry/constraints.txt 'ray[default]'
    "$HOME/skerry/dist/skerry-0.2.0-py3-none-any.whl[petab]"
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
