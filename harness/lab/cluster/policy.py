"""The deadlines and waivers in the lab's target."""

from harness.lab.cluster.residents import OWN_RUNTIME, Object

# Each upstream fault, with the releases of its controller on which the lab reproduces it.
_WAIVERS: list[tuple[str, set[str], Object]] = [
    (
        "jobset",
        {"0.12.0"},
        {
            "case": "C16",
            "step": "Its new pod runs on the second flavor",
            "symptom": "stale node selector",
            "reason": "JobSet keeps the first flavor's node selector on its child Jobs",
            "link": "https://github.com/kubernetes-sigs/jobset/pull/1294",
        },
    ),
    (
        "trainer",
        {"2.2.0"},
        {
            "case": "C17",
            "step": "Both start",
            "symptom": "is admitted, no pod; TrainJob: Suspended=True",
            "reason": "Kueue's update drops zero values, which Trainer refuses as a change to an immutable field",
            "link": "https://github.com/kubeflow/trainer/issues/3888",
        },
    ),
]


def cluster_policy(versions: dict[str, str]) -> Object:
    seconds = {"start": 180, "quiet": 2, "free_accelerator": 120}
    return {
        "cluster": {
            "accelerator": {"max": 16},
            "own_runtime": {"name": OWN_RUNTIME, "checkpoint_dir": "/ckpt"},
        },
        "timeouts": {"cluster": seconds},
        "waivers": [waiver for name, releases, waiver in _WAIVERS if versions[name].lstrip("v") in releases],
    }
