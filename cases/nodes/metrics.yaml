nodes_found: {label: Nodes found, unit: count}
accelerators_found: {label: Accelerators found, unit: count}
matmul_tflops: {label: Matmul rate, unit: TFLOP/s}
memory_gb_s: {label: Memory bandwidth, unit: GB/s}
speed_kept_percent: {label: Speed kept under load, unit: "%"}
product_digest: {label: Digest of the product, unit: text}
query_tool: {label: Read with, unit: text}
C74.busbw_gb_s: {label: Bus bandwidth inside the node, unit: GB/s}
C75.busbw_gb_s: {label: Bus bandwidth of its best pair, unit: GB/s}
C75.transport: {label: Transport, unit: text}
together_busbw_gb_s: {label: Bus bandwidth all together, unit: GB/s}
past_the_cache: {label: Past the page cache by, unit: text}
write_gb_s: {label: Writing alone, unit: GB/s}
read_gb_s: {label: Reading alone, unit: GB/s}
total_write_gb_s: {label: "Writing, all nodes at once", unit: GB/s}
total_read_gb_s: {label: "Reading, all nodes at once", unit: GB/s}
requests_sent: {label: Requests sent, unit: count}
client_lag_seconds: {label: The most that the client fell behind, unit: s}
first_token_seconds: {label: Time to the first token, unit: s, says: "The first token took {}"}
between_tokens_seconds: {label: Time between tokens, unit: s}
longest_gap_seconds: {label: Longest gap between tokens, unit: s}
per_token_seconds: {label: Median time for each token, unit: s}
tokens_a_second: {label: Tokens a second, unit: count}
goodput: {label: Requests a second within the limits, unit: count}
