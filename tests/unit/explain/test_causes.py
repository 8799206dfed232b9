"""The causes that the lab cannot stage cheaply, and the cases that lie close to a cause."""

import pytest

from harness.kube.diagnosis.diagnose import diagnose_all
from harness.kube.diagnosis.view import Explanation
from tests.unit.explain.samples import (
    GPU,
    KUEUE,
    NO_FLAVOR,
    NOW,
    TAKEN,
    TOO_LARGE,
    admitted,
    cause_of,
    condition,
    event,
    job,
    node,
    pod,
    queues,
    refused,
    state_of,
    thing,
    workload,
)

TRAIN, OTHER, FREE = job(), job("other"), job(suspend=False)
FULL = f"0/2 nodes are available: 1 Insufficient {GPU}, 1 node(s) had untolerated taint(s)."
TAINT = [{"key": "gpu", "effect": "NoSchedule"}]
TIMED_OUT = condition("Evicted", reason="PodsReadyTimeout", message="Exceeded the PodsReady timeout")
BACKOFF = workload(TRAIN, TIMED_OUT, requeueState={"requeueAt": "2030-01-01T01:05:00Z"})
GONE = pod(TRAIN)
NO_DOMAIN = workload(TRAIN, refused(NO_FLAVOR + 'topology "racks" doesn\'t allow to fit any of 1 pod(s)'))
RACKS = [
    thing(KUEUE, "ResourceFlavor", "a100", None, spec={"topologyName": "racks"}),
    thing(KUEUE, "Topology", "racks", None, spec={"levels": [{"nodeLabel": "rack"}]}),
]
BLOCKING = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration"}
BLOCKING["waitForPodsReady"] = {"timeout": "5m", "blockAdmission": True}
HALF_DONE = pod(FREE)
HALF_DONE["status"]["conditions"] = [condition("Ready", "False")]
HALF_DONE["status"]["containerStatuses"].append({"name": "step", "state": {"terminated": {"exitCode": 0}}})
INVALID = thing("ray.io/v1", "RayJob", "train", status={"jobDeploymentStatus": "ValidationFailed"})


def cohort(name, parent):
    return thing(KUEUE, "Cohort", name, None, spec={"parentName": parent})


def quota_refusal(asked, limit):
    key = f"requests.{GPU}"
    return f"exceeded quota: gpus, requested: {key}={asked}, used: {key}=4, limited: {key}={limit}"


SCENES = {
    "one flavor is too small and another busy": (
        [
            TRAIN,
            *queues(8),
            workload(TRAIN, refused(f"{NO_FLAVOR}{TOO_LARGE.replace('a100', 't4')}, {TAKEN}")),
        ],
        "waiting quota-in-use",
    ),
    "one flavor is too small in one resource and busy in another": (
        [TRAIN, *queues(8), workload(TRAIN, refused(f"{NO_FLAVOR}{TOO_LARGE}, {TAKEN.replace(GPU, 'cpu')}"))],
        "never exceeds-quota",
    ),
    "an older Kueue finds it too large": (
        [
            TRAIN,
            *queues(),
            workload(
                TRAIN,
                refused(
                    f"{NO_FLAVOR}insufficient quota for {GPU} in flavor a100, request > maximum capacity (8 > 4)"
                ),
            ),
        ],
        "never exceeds-quota",
    ),
    "Kueue is silent, and has refused one just like it": (
        [TRAIN, OTHER, *queues(), workload(TRAIN), workload(OTHER, refused(NO_FLAVOR + TOO_LARGE))],
        "never exceeds-quota",
    ),
    "Kueue is silent, and has refused one of another priority": (
        [
            TRAIN,
            *queues(),
            workload(TRAIN),
            workload(OTHER, refused(NO_FLAVOR + TOO_LARGE), spec={"priority": 5}),
        ],
        "unknown unknown",
    ),
    "the head of its queue only waits": (
        [
            TRAIN,
            *queues(8, queueingStrategy="StrictFIFO"),
            workload(TRAIN),
            workload(OTHER, refused(NO_FLAVOR + TAKEN)),
        ],
        "waiting queue-order",
    ),
    "another job's pods block admission": (
        [TRAIN, OTHER, BLOCKING, *queues(8), workload(TRAIN), admitted(OTHER)],
        "waiting admission-blocked",
    ),
    "it was preempted": (
        [
            TRAIN,
            *queues(8),
            workload(TRAIN, refused("Preempted"), condition("Evicted", "True", "Preempted", "Preempted")),
        ],
        "waiting preempted",
    ),
    "Kueue's words are new": (
        [TRAIN, *queues(), workload(TRAIN, refused("the moon is wrong"))],
        "unknown unknown",
    ),
    "it timed out, and nothing says why": ([TRAIN, *queues(), node(), BACKOFF], "waiting backoff"),
    "it timed out on an image": (
        [
            TRAIN,
            *queues(),
            node(),
            BACKOFF,
            event(GONE, "Failed", 'Failed to pull image "trainer:1": not found'),
        ],
        "never image",
    ),
    "it timed out on a claim": (
        [TRAIN, *queues(), BACKOFF, event(GONE, "FailedMount", 'secret "token" not found')],
        "never missing-object",
    ),
    "its domains are busy": (
        [TRAIN, *queues(), *RACKS, node(labels={"rack": "a"}), NO_DOMAIN],
        "waiting topology",
    ),
    "its domains are small": (
        [TRAIN, *queues(), *RACKS, node(gpus=4, labels={"rack": "a"}), NO_DOMAIN],
        "never topology",
    ),
    "the only large node is tainted": (
        [FREE, pod(FREE, unscheduled=FULL), node(taints=TAINT), node("cpu-1", 0)],
        "never taint",
    ),
    "a small node is tainted": (
        [FREE, pod(FREE, unscheduled=FULL), node(), node("cpu-1", 0, taints=TAINT)],
        "waiting nodes-full",
    ),
    "the only large node is cordoned": (
        [FREE, pod(FREE, unscheduled=FULL), node(unschedulable=True), node("cpu-1", 0)],
        "never nodes-unavailable",
    ),
    "an autoscaler adds a node": (
        [
            FREE,
            pod(FREE, unscheduled=FULL),
            event(pod(FREE), "TriggeredScaleUp", "pod triggered scale-up", "Normal"),
        ],
        "waiting node-coming",
    ),
    "the scheduler's words are new": (
        [FREE, pod(FREE, unscheduled="1 node(s) sulked."), node()],
        "unknown unknown",
    ),
    "a ResourceQuota is full": (
        [FREE, event(FREE, "FailedCreate", quota_refusal(8, 8))],
        "waiting resource-quota",
    ),
    "a ResourceQuota is small": (
        [FREE, event(FREE, "FailedCreate", quota_refusal(8, 4))],
        "never resource-quota",
    ),
    "a refusal is over": (
        [FREE, pod(FREE), event(FREE, "FailedCreate", quota_refusal(8, 4))],
        "running running",
    ),
    "a webhook is dead": (
        [FREE, event(FREE, "FailedCreate", 'failed calling webhook "mpod.kb.io": refused')],
        "never dead-controller",
    ),
    "one of its containers is done": ([FREE, HALF_DONE], "running running"),
    "a pod has failed": ([FREE | {"status": {"failed": 1}}], "waiting retrying"),
    "its cohorts form a cycle": (
        [TRAIN, workload(TRAIN), *queues(cohortName="hen"), cohort("hen", "egg"), cohort("egg", "hen")],
        "never cohort-cycle",
    ),
    "nothing is said": ([FREE], "unknown unknown"),
    "it was just made": (
        [TRAIN | {"metadata": TRAIN["metadata"] | {"creationTimestamp": NOW}}],
        "starting starting",
    ),
    "it failed": ([FREE | {"status": {"conditions": [condition("Failed")]}}], "ended ended"),
}


@pytest.mark.parametrize("scene", SCENES)
def test_the_cause(scene, tmp_path):
    objects, expected = SCENES[scene]
    cause = cause_of(tmp_path, *objects)
    assert f"{cause.outlook} {cause.id}" == expected, cause


def test_a_rayjob_that_kuberay_rejects_says_why(tmp_path):
    warning = event(INVALID, "InvalidRayJobMetadata", "its name is too long")
    for objects in (
        [INVALID | {"status": {}}, warning],
        [INVALID | {"status": INVALID["status"] | {"message": "its name is too long"}}],
    ):
        assert (
            cause_of(tmp_path, *objects, name="rayjob/train").says
            == "is rejected by KubeRay: its name is too long"
        )


def test_the_server_is_not_blamed_for_what_kuberay_rejects(tmp_path):
    ray = thing("ray.io/v1", "RayJob", "create-index", status={"jobDeploymentStatus": "Initializing"})
    cluster = thing("ray.io/v1", "RayCluster", "create-index-x", owner=ray)
    of_job = event(ray, "InvalidRayJobSpec", "team/create-index: The RayJob spec is invalid: no entrypoint")
    of_cluster = event(cluster, "InvalidRayClusterSpec", "The RayCluster spec is invalid: no container")
    for objects in (
        [ray, of_job],
        [ray, of_job, workload(ray, TIMED_OUT), *queues()],
        [ray, cluster, of_cluster],
    ):
        cause = cause_of(tmp_path, *objects, node(), name="rayjob/create-index")
        assert cause.says.startswith("is rejected by KubeRay"), cause


def test_a_pod_that_the_server_finds_invalid_is_named_so(tmp_path):
    invalid = event(FREE, "FailedCreate", 'Error creating: Pod "train-x" is invalid: spec.volumes: Required')
    assert "the server says" in cause_of(tmp_path, FREE, invalid).says


@pytest.mark.parametrize(("gpus", "expected"), [(8, "never too-large"), (16, "waiting nodes-full")])
def test_a_gang_that_its_own_pods_keep_out_is_not_waiting_its_turn(gpus, expected, tmp_path):
    gang = thing("kubeflow.org/v1", "PyTorchJob", "train")
    pods = [pod(gang, "train-0"), pod(gang, "train-1", unscheduled=FULL)]
    cause = cause_of(tmp_path, gang, *pods, node(gpus=gpus), name="pytorchjob/train")
    assert f"{cause.outlook} {cause.id}" == expected


def test_words_that_are_not_known_are_shown(tmp_path):
    assert "the moon is wrong" in cause_of(tmp_path, *SCENES["Kueue's words are new"][0]).words[0]


def test_a_dead_kueue_outranks_its_last_words(tmp_path):
    waiting = workload(TRAIN, refused(NO_FLAVOR + TAKEN))
    cause = cause_of(tmp_path, TRAIN, *queues(8), waiting, down={"kueue": "no available replica"})
    assert (cause.outlook, cause.id) == ("never", "dead-controller")


@pytest.mark.parametrize("kind", ["Workload", "LocalQueue", "ClusterQueue", "Pod", "Node", "Event"])
def test_a_kind_that_was_not_read_is_never_taken_for_missing(kind, tmp_path):
    every = [TRAIN, *queues(8), workload(TRAIN, refused(NO_FLAVOR + TAKEN))]
    cause = cause_of(tmp_path, *(one for one in every if one["kind"] != kind), unread=[kind])
    assert cause.outlook == ("unknown" if kind == "Workload" else "waiting")


def overview(folder, *objects, **header):
    state = state_of(folder, *objects, **header)
    return Explanation(state, list(diagnose_all(state)), "", of_all=True)


def test_healthy_and_finished_work_is_not_listed(tmp_path):
    done = job("done", suspend=False) | {"status": {"conditions": [condition("Complete")]}}
    found = overview(tmp_path, FREE, pod(FREE), admitted(FREE), done, admitted(done, condition("Finished")))
    assert list(found.lines()) == [("", "Jobs in all namespaces: 1 running. Nothing waits.")]
    assert found.exit_code == 0


@pytest.mark.parametrize(
    "objects", [[INVALID, admitted(INVALID)], [admitted(TRAIN)]], ids=["invalid", "gone"]
)
def test_quota_that_nothing_uses_is_listed(objects, tmp_path):
    [idle] = overview(tmp_path, *objects).as_json()["idle_quota"]
    assert (idle["name"], idle["amounts"], idle["seconds"]) == ("train", {GPU: "8"}, 3600)


def test_without_pods_to_see_nothing_is_called_fine(tmp_path):
    found = overview(tmp_path, unread=["Pod"])
    assert "Nothing waits" not in str(list(found.lines()))
    assert found.exit_code == 3
