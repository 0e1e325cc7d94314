# `skerry serve` on the head of a Ray cluster. It needs KubeRay 1.6 or later, and two secrets:
#
#   kubectl -n skerry create secret generic skerry-token --from-literal=token=$(openssl rand -hex 32)
#   kubectl -n skerry create secret tls skerry-tls --cert=server.crt --key=server.key
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: skerry
  namespace: skerry
  annotations:
    ray.io/overwrite-container-cmd: "true"
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0" # the head's CPUs are for the service and its coordinators
    template:
      spec:
        automountServiceAccountToken: false
        terminationGracePeriodSeconds: 60 # for the runs' checkpoints
        securityContext:
          runAsNonRoot: true
          fsGroup: 1000
          fsGroupChangePolicy: OnRootMismatch
        containers:
          - name: ray-head
            image: skerry:0.2.0
            # A driver has to share its Ray node's processes and sockets. When either ends, the
            # container restarts, and the service resumes its runs.
            command: [bash, -c]
            args:
              - |
                ulimit -n 65536
                eval "$KUBERAY_GEN_RAY_START_CMD" &
                skerry serve --root=/data/service --address=auto --host=0.0.0.0 --port=8750 \
                  --tls-cert=/tls/tls.crt --tls-key=/tls/tls.key &
                service=$!
                trap : TERM
                wait -n
                kill "$service"
                wait "$service"
            env:
              - name: SKERRY_TOKEN
                valueFrom:
                  secretKeyRef: { name: skerry-token, key: token }
            readinessProbe:
              httpGet: { scheme: HTTPS, port: 8750, path: /health }
              timeoutSeconds: 5
            resources:
              requests: { cpu: "2", memory: 8Gi }
              limits: { cpu: "2", memory: 8Gi }
            volumeMounts:
              - { name: runs, mountPath: /data }
              - { name: tls, mountPath: /tls, readOnly: true }
        volumes:
          - name: runs
            persistentVolumeClaim: { claimName: skerry-service }
          - name: tls
            secret: { secretName: skerry-tls }
  workerGroupSpecs:
    - groupName: workers
      replicas: 4
      minReplicas: 0
      maxReplicas: 256
      rayStartParams: {}
      template:
        spec:
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
          containers:
            - name: ray-worker
              image: skerry:0.2.0
              command: [bash, -c]
              args: ['ulimit -n 65536; eval "exec $KUBERAY_GEN_RAY_START_CMD"']
              resources:
                requests: { cpu: "8", memory: 8Gi }
                limits: { cpu: "8", memory: 8Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: skerry
  namespace: skerry
spec:
  type: ClusterIP
  selector:
    ray.io/cluster: skerry
    ray.io/node-type: head
  ports:
    - { name: https, port: 8750 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: service-is-open
  namespace: skerry
spec:
  podSelector:
    matchLabels:
      ray.io/cluster: skerry
      ray.io/node-type: head
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8750
