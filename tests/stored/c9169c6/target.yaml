name: released
cluster:
  kubeconfig: kubeconfig
  context: mlconform-lab
  namespace: default
  namespace_labels: {team: a}
  storage_class: lab-rwx
  images: {python: "mlconform.local/python:lab"}
  accelerator: {resources: {nvidia.com/gpu: 1}, counted_only: true, max: 2}
  tolerations: [{key: nvidia.com/gpu, operator: Exists}]
  run_as_user: 1000
  kueue: {api_version: v1beta1}
  patches: {Pod: {metadata: {annotations: {team: a}}}}
capabilities: [kueue, trainer]
profiles:
  gate: {required: [C5], optional: [C1]}
limits:
  C12: {time_to_evict: {max: 60}, time_to_start_preemptor: {max: 60}}
waivers:
  - {case: C5, step: The submitted body equals the preview byte for byte, reason: kept to show that it loads}
timeouts: {scale: 2, cluster: {admit: 90s}}
