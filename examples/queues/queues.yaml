# Inference owns the accelerators and takes them back on demand. Training borrows them meanwhile.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: a100
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: inference
spec:
  namespaceSelector: {}
  cohortName: shared
  preemption:
    reclaimWithinCohort: Any
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: a100
          resources:
            - name: nvidia.com/gpu
              nominalQuota: 16
              borrowingLimit: 0
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: training
spec:
  namespaceSelector: {}
  cohortName: shared
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: a100
          resources:
            - name: nvidia.com/gpu
              nominalQuota: 0
              borrowingLimit: 4
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: training
  namespace: research
spec:
  clusterQueue: training
