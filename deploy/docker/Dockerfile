# From the top of a checkout: docker build --file deploy/docker/Dockerfile --tag skerry:0.2.0 .
FROM python:3.11-slim-bookworm

# KubeRay's probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

# ray[default] adds the job server and the health checks that KubeRay needs.
RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir --constraint /source/constraints.txt '/source[petab]' 'ray[default]'

RUN useradd --create-home --uid 1000 skerry && install -d -o skerry -g skerry /data
USER 1000
WORKDIR /home/skerry

# Even with reports off, a head that `ray start` makes sends one to say so, and asks cloud metadata
# hosts where it is. The empty URL stops the first, and the file the second.
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=""
RUN echo '{}' > ray_bootstrap_config.yaml
# Larger replies go through the object store, which slows the steps of a team on several nodes.
ENV RAY_max_direct_call_object_size=4000000

CMD ["skerry", "--help"]
