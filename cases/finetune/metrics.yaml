start: {label: Time to start, unit: s, says: "The run took {} to start"}
delete: {label: Time to delete, unit: s, says: "The run took {} to go"}
mirror_crash: {label: Time until a crash shows, unit: s, says: "The crash took {} to show"}
settings_compared: {label: Settings compared, unit: count}
statuses_*: {label: Statuses of the * run, unit: text}
cluster: {label: Cluster, unit: text}
C41.checkpoint_step: {label: Step of the last checkpoint, unit: count}
checkpoint_bytes: {label: Checkpoint read back, unit: B}
checkpoint_download: {label: Time to read the checkpoint back, unit: s, says: "The checkpoint took {} to read back"}

namespace: {label: Namespace, unit: text}
namespace_while_live: {label: Namespace while the run was live, unit: text}
namespace_after_delete: {label: Namespace after the delete, unit: text}
release: {label: Helm release, unit: text}
release_while_live: {label: Helm release while the run was live, unit: text}
release_after_delete: {label: Helm release after the delete, unit: text}
