# The service on one machine, with Ray embedded and on the container's loopback.
#
#   export SKERRY_TOKEN=$(openssl rand -hex 32)
#   docker compose --file deploy/docker/compose.yaml up --build --detach
name: skerry

services:
  service:
    image: skerry:0.2.0
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    # Plain HTTP, because the port is published on this machine's loopback alone.
    command: [skerry, serve, --root=/data/service, --host=0.0.0.0, --port=8750, --allow-http]
    ports: ["127.0.0.1:8750:8750"]
    environment:
      SKERRY_TOKEN: ${SKERRY_TOKEN:?Set it to 16 or more random characters}
    volumes: ["runs:/data"]
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=/dev/null, "http://127.0.0.1:8750/health"]
      start_period: 30s
    init: true
    restart: unless-stopped
    stop_grace_period: 1m # for the runs' checkpoints
    shm_size: 2gb
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  runs:
