time_to_ready: {label: Time until the service is ready, unit: s, says: "The service took {} to become ready"}
time_to_roll_out: {label: Time to roll out, unit: s, says: "The new model took {} to roll out"}
time_to_roll_back: {label: Time to roll back, unit: s, says: "The first model took {} to roll back"}
time_to_allocate: {label: Time to allocate a device, unit: s, says: "The device took {} to be allocated"}
answers_checked: {label: Answers checked during the bad rollout, unit: count}
device: {label: Device, unit: text}
C25.cluster_queues: {label: ClusterQueues audited, unit: count}
C25.inference_services: {label: InferenceServices audited, unit: count}
C25.queues_read: {label: Queues, unit: text}
C25.services_read: {label: Services, unit: text}
C86.requests_sent: {label: Requests sent, unit: count}
