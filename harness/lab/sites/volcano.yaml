about: >-
  Volcano is the scheduler, and is set to preempt and reclaim. The bystanders' queue is over its share, on a node
  that the cases may not preempt on.
components: [volcano]
settings:
  volcano:
    # Without enqueue, which keeps out the very job for which a reclaim is needed.
    actions: allocate, preempt, reclaim, backfill
    tiers:
      - plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
      - plugins:
          - {name: drf, enablePreemptable: false}
          - {name: predicates}
          - {name: capacity, enableHierarchy: true}
          - {name: nodeorder}
          - {name: binpack}
patches:
  /api/v1/nodes: {metadata: {labels: {example.com/pool: trials}}}
  /api/v1/nodes/node-2: {metadata: {labels: {example.com/pool: theirs}}}
bystanders:
  node_selector: {example.com/pool: theirs}
target:
  cluster:
    scheduler: volcano
    volcano: {nodes: {example.com/pool: trials}}
    accelerator: {may_hold: true}
