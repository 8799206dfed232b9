about: >-
  The namespace's default queue, which the target names, has an admission check that asks for nodes for each job.
  A stand-in counts those requests and grants them, but adds no node.
provisioner: true
target:
  cluster:
    namespace: team-a
    queues: {training: default}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ProvisioningRequestConfig
    metadata: {name: on-demand}
    spec: {provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: AdmissionCheck
    metadata: {name: on-demand}
    spec:
      controllerName: kueue.x-k8s.io/provisioning-request
      parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: on-demand}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: on-demand}
    spec:
      namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: team-a}}
      admissionChecksStrategy:
        admissionChecks: [{name: on-demand, onFlavors: [production]}]
      resourceGroups:
        - coveredResources: [cpu, memory, nvidia.com/gpu]
          flavors:
            - name: production
              resources:
                - {name: cpu, nominalQuota: "2"}
                - {name: memory, nominalQuota: 4Gi}
                - {name: nvidia.com/gpu, nominalQuota: "4"}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: LocalQueue
    metadata: {name: default, namespace: team-a}
    spec: {clusterQueue: on-demand}
