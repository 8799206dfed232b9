from harness.core import case, step
from harness.kube import Serving, SharedVolume


@case(
    "C22",
    title="An InferenceService answers from the model on the volume",
    seconds=8,
    required_in=["acceptance"],
    optional_in=["cluster"],
)
def test_prediction(serving: Serving, volume: SharedVolume) -> None:
    """It becomes Ready, and its prediction follows from random weights that were just written."""
    with step("A model is on the volume"):
        model = serving.publish(volume, "model")

    with step("The InferenceService becomes Ready", metric="time_to_ready"):
        service = serving.deploy(volume, model)
        service.wait_ready()

    with step("Its prediction follows from that model"):
        service.wait_serving(model)
