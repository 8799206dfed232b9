start: {label: Time to start, unit: s, says: "The job took {} to start"}
finish: {label: Time to finish, unit: s, says: "The job took {} to finish"}
reattach: {label: Time to reattach, unit: s, says: "The new process took {} to reattach"}
destroy: {label: Time to destroy, unit: s, says: "The resource took {} to go"}
scale_down: {label: Time to scale to zero, unit: s, says: "The workers took {} to stop"}
idle_workers: {label: Workers that stay listed as idle, unit: count}
wake: {label: Time to wake, unit: s, says: "A worker took {} to start"}
serve: {label: Time until the adapter is served, unit: s, says: "The endpoint took {} to list the adapter"}
stall_after_submit: {label: Silence before the stall was called, unit: s}
stall_after_reattach: {label: Silence before the stall was called after a reattach, unit: s}
loss: {label: Final loss, unit: count}
gpu_classes: {label: GPU classes on offer, unit: count}
usd_per_hour: {label: Hourly rate, unit: USD}
billed_usd: {label: Billed, unit: USD}
static_rate: {label: Fallback rate, unit: text}
first_client_pid: {label: Process id of the first client, unit: text}
second_client_pid: {label: Process id of the second client, unit: text}
adapter_answer: {label: The adapter's answer, unit: text}
base_answer: {label: The base model's answer, unit: text}
device: {label: Device, unit: text}
device_memory_gib: {label: Memory of the device, unit: GiB}
billed_gpu_usd: {label: Billed for the GPU, unit: USD}
quoted_usd_per_hour: {label: Quoted hourly rate, unit: USD}
