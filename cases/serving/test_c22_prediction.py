from harness.core import case, step
from harness.kube import SharedVolume
from harness.kube.operators.kserve.serving_kind import InferenceServices


@case(
    "C22",
    title="An InferenceService answers from the model on the volume",
    seconds=8,
    required_in=["acceptance"],
    optional_in=["cluster"],
)
def test_prediction(inference_services: InferenceServices, volume: SharedVolume) -> None:
    """It becomes Ready, and its prediction follows from random weights that were just written."""
    with step("A model is on the volume"):
        model = inference_services.publish(volume, "model")

    with step("The InferenceService becomes Ready", metric="time_to_ready"):
        service = inference_services.deploy(volume, model)
        service.wait_ready()

    with step("Its prediction follows from that model"):
        service.wait_serving(model)
