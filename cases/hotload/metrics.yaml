ready: {label: Time until the deployment is ready, unit: s, says: "The deployment took {} to become ready"}
first_answer: {label: Time to the first answer, unit: s, says: "The gateway took {} to answer"}
delete: {label: Time to delete, unit: s, says: "The deployment took {} to go"}
multipart: {label: Time for a multipart upload and its read, unit: s}
publish: {label: Time to publish the delta, unit: s, says: "The delta took {} to publish"}
load: {label: Time to hot-load, unit: s, says: "The hot-load took {}"}
add_replica: {label: Time until a new replica serves, unit: s, says: "The new replica took {} to serve"}
rollback: {label: Time to roll back, unit: s, says: "The rollback took {}"}
fail: {label: Time until a corrupt snapshot fails, unit: s, says: "The corrupt snapshot took {} to fail"}
recover: {label: Time to recover, unit: s, says: "The replicas took {} to recover"}
pause: {label: Longest pause in the answers, unit: s, says: "The answers paused for {}"}
bytes_saved: {label: Saved by the delta, unit: B}
requests_during_swap: {label: Requests during the swap, unit: count}
cached_prompts: {label: Prompts answered from the cache, unit: count}
answer: {label: Answer, unit: text}
wrong_base: {label: A delta on the wrong base, unit: text}
corrupt: {label: The corrupt snapshot, unit: text}
served_in_between: {label: Served in between, unit: text}

replicas: {label: Replicas, unit: count, recorded_for: &serving [C30, C32, C33, C34, C35, C36, C37, C38, C39]}
samples: {label: Answers sampled, unit: count, recorded_for: *serving}
logprob_drift: {label: Largest drift of a log-probability, unit: nats, recorded_for: *serving}
