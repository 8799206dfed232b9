# A full cluster of 160 accelerators, with one job waiting. `mlconform export` prints your own.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: h100}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}
  cohortName: company
  preemption: {reclaimWithinCohort: Any}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: h100
          resources: [{name: nvidia.com/gpu, nominalQuota: 96}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: product}
spec:
  namespaceSelector: {}
  cohortName: company
  preemption: {reclaimWithinCohort: Any}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: h100
          resources: [{name: nvidia.com/gpu, nominalQuota: 64}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main, namespace: research}
spec: {clusterQueue: research}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main, namespace: product}
spec: {clusterQueue: product}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: job-pretrain
  namespace: research
  uid: workload-of-pretrain
  creationTimestamp: "2026-03-01T08:00:00Z"
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: pretrain, uid: pretrain, controller: true}]
spec:
  queueName: main
  podSets:
    - name: main
      count: 6
      template: {spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]}}
status:
  admission:
    clusterQueue: research
    podSetAssignments:
      - {name: main, count: 6, flavors: {nvidia.com/gpu: h100}, resourceUsage: {nvidia.com/gpu: 48}}
  conditions:
    - {type: QuotaReserved, status: "True", reason: QuotaReserved, message: "", lastTransitionTime: "2026-03-01T08:00:00Z"}
    - {type: Admitted, status: "True", reason: Admitted, message: "", lastTransitionTime: "2026-03-01T08:00:00Z"}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: job-ranker
  namespace: product
  uid: workload-of-ranker
  creationTimestamp: "2026-03-02T09:30:00Z"
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: ranker, uid: ranker, controller: true}]
spec:
  queueName: main
  podSets:
    - name: main
      count: 8
      template: {spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]}}
status:
  admission:
    clusterQueue: product
    podSetAssignments:
      - {name: main, count: 8, flavors: {nvidia.com/gpu: h100}, resourceUsage: {nvidia.com/gpu: 64}}
  conditions:
    - {type: QuotaReserved, status: "True", reason: QuotaReserved, message: "", lastTransitionTime: "2026-03-02T09:30:00Z"}
    - {type: Admitted, status: "True", reason: Admitted, message: "", lastTransitionTime: "2026-03-02T09:30:00Z"}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: job-ablation
  namespace: research
  uid: workload-of-ablation
  creationTimestamp: "2026-03-02T21:10:00Z"
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: ablation, uid: ablation, controller: true}]
spec:
  queueName: main
  podSets:
    - name: main
      count: 6
      template: {spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]}}
status:
  admission:
    clusterQueue: research
    podSetAssignments:
      - {name: main, count: 6, flavors: {nvidia.com/gpu: h100}, resourceUsage: {nvidia.com/gpu: 48}}
  conditions:
    - {type: QuotaReserved, status: "True", reason: QuotaReserved, message: "", lastTransitionTime: "2026-03-02T21:10:00Z"}
    - {type: Admitted, status: "True", reason: Admitted, message: "", lastTransitionTime: "2026-03-02T21:10:00Z"}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: job-distill
  namespace: product
  uid: workload-of-distill
  creationTimestamp: "2026-03-03T11:45:00Z"
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: distill, uid: distill, controller: true}]
spec:
  queueName: main
  podSets:
    - name: main
      count: 4
      template: {spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]}}
