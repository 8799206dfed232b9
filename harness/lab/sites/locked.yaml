about: >-
  As on OpenShift, user ids come from the namespace's range and no pod picks its own fsGroup. The user is
  confined to that namespace, which has a ResourceQuota and refuses any workload that names no queue.
user: team-a-member
target:
  cluster:
    namespace: team-a
    # The user may read neither the ClusterQueue nor Kueue's configuration, so these keys stand in for them.
    queues: {training: team-a, preempts_nothing: true, admission_checks: none}
    kueue: {may_block_admission: true}
    priority_class: best-effort
    device_class: null
    own_runtime: null
objects:
  # Only so that the API group is served. The policies below do the work of OpenShift's restricted-v2.
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: securitycontextconstraints.security.openshift.io}
    spec:
      group: security.openshift.io
      scope: Cluster
      names: {kind: SecurityContextConstraints, plural: securitycontextconstraints}
      versions:
        - name: v1
          served: true
          storage: true
          schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: team-a
      labels: {pod-security.kubernetes.io/enforce: restricted}
      annotations:
        openshift.io/sa.scc.uid-range: 1000660000/10000
        openshift.io/sa.scc.supplemental-groups: 1000660000/10000
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: team-a, namespace: team-a}
    spec:
      hard:
        pods: "20"
        requests.cpu: "2"
        requests.memory: 4Gi
        requests.nvidia.com/gpu: "4"
        persistentvolumeclaims: "8"
  - apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: best-effort}
    value: -1
    preemptionPolicy: Never

  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: team-a}
    spec:
      namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: team-a}}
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
    metadata: {name: team-a, namespace: team-a}
    spec: {clusterQueue: team-a}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: member, namespace: team-a}
    rules:
      - apiGroups: [""]
        resources: [pods, pods/exec, pods/log, services, configmaps, secrets, persistentvolumeclaims]
        verbs: ["*"]
      - apiGroups:
          - apps
          - batch
          - coordination.k8s.io
          - jobset.x-k8s.io
          - kubeflow.org
          - leaderworkerset.x-k8s.io
          - ray.io
          - serving.kserve.io
          - trainer.kubeflow.org
        resources: ["*"]
        verbs: ["*"]
      - apiGroups: ["", autoscaling, kueue.x-k8s.io, networking.k8s.io]
        resources: ["*"]
        verbs: [get, list, watch]
      # `doctor --rbac C6` asks for it: a queued job is suspended through its Workload.
      - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [patch]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: member, namespace: team-a}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: member}
    subjects: &member [{apiGroup: rbac.authorization.k8s.io, kind: User, name: team-a-member}]
  # Every user of OpenShift may read StorageClasses.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: basic-user}
    rules: [{apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list]}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: basic-user}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: basic-user}
    subjects: *member

  - apiVersion: admissionregistration.k8s.io/v1beta1
    kind: MutatingAdmissionPolicy
    metadata: {name: assign-ids}
    spec:
      matchConstraints: &pods
        namespaceSelector: &team {matchLabels: {kubernetes.io/metadata.name: team-a}}
        resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
      reinvocationPolicy: Never
      mutations:
        - patchType: JSONPatch
          jsonPatch:
            expression: >-
              (has(object.spec.securityContext.runAsUser) ? [] :
                [JSONPatch{op: 'add', path: '/spec/securityContext/runAsUser', value: 1000660000}]) +
              (has(object.spec.securityContext.fsGroup) ? [] :
                [JSONPatch{op: 'add', path: '/spec/securityContext/fsGroup', value: 1000660000}])
  - apiVersion: admissionregistration.k8s.io/v1beta1
    kind: MutatingAdmissionPolicyBinding
    metadata: {name: assign-ids}
    spec: {policyName: assign-ids}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: restricted-v2}
    spec:
      matchConstraints: *pods
      validations:
        - expression: >-
            ([object.spec.securityContext.runAsUser] +
              object.spec.containers.map(c, c.?securityContext.?runAsUser.orValue(1000660000))
            ).all(id, id >= 1000660000 && id <= 1000669999)
          message: "runAsUser must be in the ranges: [1000660000, 1000669999]"
          reason: Forbidden
        - expression: object.spec.securityContext.fsGroup == 1000660000
          message: fsGroup is not an allowed group
          reason: Forbidden
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: restricted-v2}
    spec: {policyName: restricted-v2, validationActions: [Deny]}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: name-a-queue}
    spec:
      matchConstraints:
        namespaceSelector: *team
        resourceRules:
          - apiGroups: ["", apps, batch, jobset.x-k8s.io, serving.kserve.io, trainer.kubeflow.org]
            apiVersions: ["*"]
            resources: [pods, deployments, jobs, jobsets, inferenceservices, trainjobs]
            operations: [CREATE]
          - apiGroups: [kubeflow.org, leaderworkerset.x-k8s.io, ray.io]
            apiVersions: ["*"]
            resources: [pytorchjobs, mpijobs, leaderworkersets, rayjobs]
            operations: [CREATE]
      validations:
        # What a controller makes is queued through its owner.
        - expression: >-
            object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) ||
            'kueue.x-k8s.io/queue-name' in object.metadata.?labels.orValue({})
          message: every workload must have the label kueue.x-k8s.io/queue-name
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: name-a-queue}
    spec: {policyName: name-a-queue, validationActions: [Deny]}
