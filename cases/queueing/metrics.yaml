time_to_admit: {label: Time to admit, unit: s, says: "Training took {} to be admitted"}
time_to_start: {label: Time to start, unit: s, says: "The job took {} to start"}
time_to_evict: {label: Time to evict, unit: s, says: "The job took {} to be evicted"}
time_to_stop: {label: Time until the old pod is gone, unit: s, says: "Training's pod took {} to go"}
time_to_start_preemptor: {label: Time until the preemptor runs, unit: s, says: "The preemptor took {} to run"}
time_to_resume: {label: Time to resume, unit: s, says: "Training took {} to resume"}
time_to_serve: {label: Time to the first answer, unit: s, says: "The service took {} to answer"}
time_to_reclaim_*: {label: Time for tenant * to reclaim, unit: s, says: "Tenant * took {} to get its floor back"}
configured_timeout: {label: Kueue's waitForPodsReady timeout, unit: s}

checkpoint_step: {label: Step of the newest checkpoint, unit: count}
stopped_step: {label: Step stopped at, unit: count}
resume_step: {label: Step resumed from, unit: count}
torn_step: {label: Step of the torn checkpoint, unit: count}
steps_lost: {label: Training lost, unit: steps, says: "Training lost {}"}
largest_difference: {label: Largest difference from an uninterrupted run's weights, unit: count}
digest: {label: Digest of the weights, unit: text}
uninterrupted_digest: {label: Digest without the interruption, unit: text}
stop_signal: {label: Stopped by, unit: text}

has_rejected_job: {label: The kind has a job that is stored and then rejected, unit: text}
held_back_because: {label: Held back because, unit: text}
preemption_reason: {label: Reason for the preemption, unit: text}
counted: {label: Counted by Kueue, unit: text}
node_selector: {label: Node selector of the new pod, unit: text}
nodes: {label: Nodes, unit: text}
device: {label: Device, unit: text}

time_to_upgrade: {label: Time to upgrade, unit: s, says: "The upgrade took {}"}
upgraded: {label: Upgraded, unit: text}
next_checkpoint_step: {label: Step of the first checkpoint after the resume, unit: count}
compared_step: {label: Step compared with an uninterrupted run, unit: count}
C21.accelerators: {label: Accelerators held, unit: count}
C26.workloads: {label: Workloads submitted, unit: count}
C26.cluster_queues: {label: ClusterQueues replayed, unit: count}
C26.inference_services: {label: InferenceServices replayed, unit: count}
C26.queues_read: {label: Queues, unit: text}
C26.services_read: {label: Services, unit: text}
C21.ranks: {label: Ranks, unit: count}
