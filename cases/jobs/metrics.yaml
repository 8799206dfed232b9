time_to_start: {label: Time to start, unit: s, says: "The job took {} to start"}
time_to_delete: {label: Time to delete, unit: s, says: "The job took {} to go"}
time_to_meet: {label: Time for the ranks to meet, unit: s, says: "The ranks took {} to find each other"}
time_to_suspend: {label: Time to suspend, unit: s, says: "Training took {} to stop"}
time_to_resume: {label: Time to resume, unit: s, says: "Training took {} to resume"}
visibility_delay: {label: Delay until a write shows, unit: s, says: "A write took {} to show on the other node"}
checkpoint_step: {label: Step of the newest checkpoint, unit: count}
resume_step: {label: Step resumed from, unit: count}
reads: {label: Reads during the rewrites, unit: count}
device: {label: Device, unit: text}
nodes: {label: Nodes, unit: text}
has_malformed_job: {label: The kind has a job that the server must refuse, unit: text}
transport: {label: Transport, unit: text}
