"""One folder a vendor, each registered in the entry-point group `mlconform.finetune_vendors`."""
