"""What a run and one of its cases hold in a cluster: names, manifests, objects and waits."""
