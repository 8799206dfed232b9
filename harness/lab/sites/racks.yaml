about: >-
  Six nodes stand in three racks, and may be cordoned and stopped. A silent one is marked after 30 s, and Kueue
  removes the pods that are stuck on it.
nodes: 6
stoppable: true
settings:
  cluster: {node_grace: 30s}
  kueue:
    featureGates: {FailureRecoveryPolicy: true}
patches:
  /api/v1/nodes/node-1: {metadata: {labels: {example.com/rack: a}}}
  /api/v1/nodes/node-2: {metadata: {labels: {example.com/rack: a}}}
  /api/v1/nodes/node-3: {metadata: {labels: {example.com/rack: b}}}
  /api/v1/nodes/node-4: {metadata: {labels: {example.com/rack: b}}}
  /api/v1/nodes/node-5: {metadata: {labels: {example.com/rack: c}}}
  /api/v1/nodes/node-6: {metadata: {labels: {example.com/rack: c}}}
objects:
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: Topology
    metadata: {name: racks}
    spec:
      levels: [{nodeLabel: example.com/rack}, {nodeLabel: kubernetes.io/hostname}]
target:
  cluster:
    topology: {name: racks, level: example.com/rack}
