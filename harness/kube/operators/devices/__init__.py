"""The accelerator vendor's software on the nodes: its exporter, driver and device plugin."""
