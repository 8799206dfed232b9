about: >-
  Accelerator nodes are tainted. A volume takes 8 s to provision, holds at least 100 GiB and belongs to root.
  The first pull of the image fails on each node.
settings:
  storage: {seconds: 8, least_gib: 100, root_owned: true}
patches:
  /api/v1/nodes:
    spec:
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
        - {key: sku, value: gpu, effect: NoSchedule}
  # Without these the residents could not run, and C25 would say so.
  /apis/kueue.x-k8s.io/v1beta2/resourceflavors/production:
    spec:
      tolerations: &tolerations
        - {key: nvidia.com/gpu, operator: Exists}
        - {key: sku, operator: Equal, value: gpu}
late_image: mlconform.local/python:late
target:
  cluster:
    images: {python: "mlconform.local/python:late"}
    tolerations: *tolerations
