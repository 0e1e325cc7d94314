# One fit, on a Ray cluster that exists only for it. It needs KubeRay 1.6 or later, and the problem:
#
#   kubectl -n skerry create configmap skerry-problem --from-file=examples/pathway
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: skerry-fit
  namespace: skerry
spec:
  entrypoint: skerry fit /problem/problem.toml --out=/data/run --islands=32 --address=auto --resume
  backoffLimit: 3 # each retry gets a new cluster, and goes on from the newest checkpoint
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600 # the run stays on its volume after that
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams:
        num-cpus: "0" # the head's CPU is for the coordinator
      template:
        spec:
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 1000
          containers:
            - name: ray-head
              image: skerry:0.2.0
              env:
                # How long the fit waits for a worker, as when nodes are being replaced.
                - { name: SKERRY_WAIT_SECONDS, value: "1800" }
              resources:
                requests: { cpu: "1", memory: 4Gi }
                limits: { cpu: "2", memory: 4Gi }
              volumeMounts:
                - { name: run, mountPath: /data }
                - { name: problem, mountPath: /problem, readOnly: true }
          volumes:
            - name: run
              persistentVolumeClaim: { claimName: skerry-fit }
            - name: problem
              configMap: { name: skerry-problem }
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
                resources:
                  requests: { cpu: "8", memory: 8Gi }
                  limits: { cpu: "8", memory: 8Gi }
