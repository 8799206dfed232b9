# A target for https://127.0.0.1:37619, which has: kserve, kueue, trainer, jobset.
# `mlconform doctor` shows which cases it allows; docs/target.md explains every key.
name: "mlconform-lab"
cluster:
  kubeconfig: "/home/user/kubeconfig"
  context: "mlconform-lab"
  # Each run makes a namespace of its own. To use an existing one:
  # namespace: conformance
  # platform_services: true  # adds C61 and C63 to C68 to a run that names no case
  # device_class: the one that gives an accelerator, of device.lab.mlconform.dev
  # It must give ReadWriteMany volumes. There are: lab-rwx.
  storage_class: "lab-rwx"
  images:
    # Any image with Python 3.9 or later. Every node has this one.
    python: "mlconform.local/python:lab"
    # torch: an image with torch and transformers, for C20
  accelerator:
    # What a pod asks for to get one. The nodes offer: nvidia.com/gpu, nvidia.com/gpualloc, nvidia.com/gpucores, nvidia.com/gpumem.
    resources: {"nvidia.com/gpu": "1"}
    # The most that a run holds at once.
    max: 4
  # autoscaled: true  # if accelerator nodes appear only for a Pending pod
# What is declared here fails its cases when it goes missing, instead of skipping them.
capabilities: [kserve, kueue, trainer]
