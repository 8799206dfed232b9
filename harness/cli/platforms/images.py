"""`mlconform images`."""

import typer

from harness.cli.options import Ids, Profiles, TargetFile, say


def images(ids: Ids = None, target: TargetFile = None, profile: Profiles = None) -> None:
    """List the images that the cluster must be able to pull, one a line.

    With a mirror in the target, each line also has the name that pods will ask for.
    """
    from harness.core.capabilities import Need
    from harness.core.cases.kinds import JOB
    from harness.core.target.cluster import ClusterSection
    from harness.kube.operators.trainer.keys import TrainerKeys
    from harness.kube.pods.spec import mirrored
    from harness.nodes.keys import NodeKeys
    from harness.plugin.chosen_target import choose_target
    from harness.plugin.request import Request, choose

    chosen_target = choose_target(target, None)
    cases, _ = choose(Request(ids or (), profile or ()), chosen_target)
    settings = (chosen_target.target and chosen_target.target.cluster) or ClusterSection.model_construct()
    # A pod's program travels in a ConfigMap.
    running = [spec for spec in cases if Need.PODS in spec.needs or "ConfigMap" in spec.creates]
    wants_torch = any(Need.TORCH in (*spec.needs, *spec.prefers) for spec in running)
    whole = settings.of(NodeKeys).nodes if any("whole_nodes" in spec.needs for spec in cases) else None
    on_nodes = whole and (whole.image or settings.images.torch)
    ours = [spec for spec in cases if Need.OWN_RUNTIME not in spec.needs]
    kinds = [JOB.load(spec.kinds[JOB.name])() for spec in ours if JOB.name in spec.kinds]
    images = [running and settings.images.python, wants_torch and settings.images.torch, on_nodes]
    images += [kind.image(settings) for kind in kinds]
    for image in dict.fromkeys(filter(None, images)):
        typer.echo(" ".join(dict.fromkeys([str(image), mirrored(str(image), settings.mirror)])))
    if not settings.images.torch and any(Need.TORCH in spec.needs for spec in cases):
        say("C20 also needs cluster.images.torch; fixtures/images/torch.Dockerfile builds one.")
    own_runtime = settings.of(TrainerKeys).own_runtime
    if own_runtime and any(Need.OWN_RUNTIME in spec.needs for spec in cases):
        say(
            f"C21 and C85 also use the images of {own_runtime.manifest or own_runtime.name or own_runtime.image}."
        )
