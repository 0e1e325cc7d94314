# Apply this first. KubeRay gives every head a Service with Ray's ports, and the policy closes them
# to all but this namespace and the operator.
apiVersion: v1
kind: Namespace
metadata:
  name: skerry
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray-is-private
  namespace: skerry
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              app.kubernetes.io/component: kuberay-operator
      ports:
        - port: 8265
---
# The volumes are here, so that `kubectl delete -f` of the service or the job leaves their runs.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: skerry-service
  namespace: skerry
spec:
  accessModes: [ReadWriteOnce] # only the head writes runs
  resources:
    requests:
      storage: 50Gi
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: skerry-fit
  namespace: skerry
spec:
  accessModes: [ReadWriteOnce] # only the head writes the run
  resources:
    requests:
      storage: 10Gi
