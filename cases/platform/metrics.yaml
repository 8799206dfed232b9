time_to_route: {label: Time until the route carries requests, unit: s, says: "The route took {} to carry requests"}
stable_share: {label: Share of the server with weight 80, unit: "%"}
stable_share_after: {label: Its share with weight 20, unit: "%"}
requests_during_change: {label: Requests sent while the weights changed, unit: count}

metrics_api: {label: What gave the HPA its metric, unit: text}
time_to_scale_up: {label: Time until a second replica runs, unit: s, says: "The second replica took {} to run"}
time_to_scale_down: {label: Time until it is gone, unit: s, says: "The second replica took {} to go"}

accelerators_filled: {label: Free accelerators that were filled first, unit: count}
new_node: {label: The new node, unit: text}
time_to_add_node: {label: Time to add a node, unit: s, says: "The node took {} to come"}
time_to_remove_node: {label: Time to remove it, unit: s, says: "The node took {} to go"}

devices_exported: {label: Devices with metrics, unit: count}
at_rest: {label: At rest, unit: text}
under_load: {label: Under load, unit: text}
after_load: {label: After the load, unit: text}
time_to_rise: {label: Time until the load shows, unit: s, says: "The load took {} to show"}
time_to_fall: {label: Time until its end shows, unit: s, says: "The load's end took {} to show"}

asks_by: {label: How the workload asks to be scraped, unit: text}
requests_sent: {label: Requests sent, unit: count}
time_to_discover: {label: Time to find the workload, unit: s, says: "The workload took {} to be found"}
time_to_report: {label: Time to report the new value, unit: s, says: "The value took {} to be reported"}

versions_found: {label: Versions on the node, unit: text}

time_to_start_sandbox: {label: Time to start a sandboxed pod, unit: s, says: "The sandboxed pod took {} to start"}
sandbox_kernel: {label: In the sandbox, unit: text}
node_kernel: {label: On the node, unit: text}

webhook_said: {label: The webhook's refusal, unit: text}
after_damage: {label: What became of the job, unit: text}
time_to_mend: {label: Time to mend the job or report it, unit: s, says: "The operator took {} to react"}

devices_seen: {label: The two pods' devices, unit: text}
