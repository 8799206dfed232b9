about: A sidecar that never ends is injected into every pod that does not opt out as Istio's may.
objects:
  - apiVersion: admissionregistration.k8s.io/v1beta1
    kind: MutatingAdmissionPolicy
    metadata: {name: sidecar-injector}
    spec:
      matchConstraints:
        resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
        objectSelector:
          matchExpressions: [{key: sidecar.istio.io/inject, operator: NotIn, values: ["false"]}]
      reinvocationPolicy: Never
      mutations:
        - patchType: JSONPatch
          jsonPatch:
            expression: >-
              [JSONPatch{op: 'add', path: '/spec/containers/-', value: {
                'name': dyn('istio-proxy'),
                'image': dyn('mlconform.local/pause:lab'),
                'command': dyn(['sh', '-c', 'trap exit TERM; sleep 2147483647 & wait']),
                'securityContext': dyn({
                  'runAsUser': dyn(1337),
                  'runAsNonRoot': dyn(true),
                  'allowPrivilegeEscalation': dyn(false),
                  'capabilities': dyn({'drop': ['ALL']}),
                  'seccompProfile': dyn({'type': 'RuntimeDefault'})
                })
              }}]
  - apiVersion: admissionregistration.k8s.io/v1beta1
    kind: MutatingAdmissionPolicyBinding
    metadata: {name: sidecar-injector}
    spec: {policyName: sidecar-injector}
