about: Kueue shares fairly, and charges CPU and memory under other names.
settings:
  kueue:
    fairSharing:
      preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]
    resources:
      transformations:
        - {input: cpu, strategy: Retain, outputs: {example.com/credits: "1000"}}
        - {input: memory, strategy: Replace, outputs: {example.com/ram: "1"}}
# The queues that were there cover the new names, as they would have to.
patches:
  /apis/kueue.x-k8s.io/v1beta2/clusterqueues/inference:
    spec:
      resourceGroups:
        - coveredResources: &covered [cpu, example.com/credits, example.com/ram, nvidia.com/gpu]
          flavors:
            - name: production
              resources:
                - {name: cpu, nominalQuota: 400m, borrowingLimit: "0"}
                - {name: example.com/credits, nominalQuota: "400", borrowingLimit: "0"}
                - {name: example.com/ram, nominalQuota: 1Gi, borrowingLimit: "0"}
                - {name: nvidia.com/gpu, nominalQuota: "3", borrowingLimit: "0"}
  /apis/kueue.x-k8s.io/v1beta2/clusterqueues/training:
    spec:
      resourceGroups:
        - coveredResources: *covered
          flavors:
            - name: production
              resources:
                - {name: cpu, nominalQuota: 400m}
                - {name: example.com/credits, nominalQuota: "400"}
                - {name: example.com/ram, nominalQuota: 1Gi}
                - {name: nvidia.com/gpu, nominalQuota: "2"}
bystanders:
  quota: {cpu: "1", example.com/credits: "1000", example.com/ram: 1Gi, nvidia.com/gpu: "2"}
