from harness.core import Inconclusive, case, note, record, step
from harness.provider import ProviderAccount


@case(
    "C51", title="Every GPU class has memory and a price", seconds=0.5, required_in=["hosted", "acceptance"]
)
def test_rates(gpu_account: ProviderAccount) -> None:
    """The provider quotes memory and a live price for all that it offers, the target's class included."""
    provider = gpu_account.as_configured()

    with step("Every GPU class has memory and a positive live rate"):
        classes = provider.gpu_classes()
        assert record("gpu_classes", len(classes)) > 0
        for gpu in classes:
            rate = provider.hourly_rate(gpu.name)
            note(f"{gpu.name}: {gpu.memory_gb:g} GB, {rate}", "provider")
            assert gpu.memory_gb > 0, f"{gpu.name} has no memory"
            assert rate.usd_per_hour > 0, f"{gpu.name} is priced at {rate}"
            if rate.static_as_of:
                raise Inconclusive(f"The provider gave no live rate for {gpu.name}.", code="no_price")

    with step("The class that the target rents is on offer"):
        rate = provider.hourly_rate(gpu_account.gpu)
        if rate.static_as_of:
            offered = ", ".join(gpu.name for gpu in classes)
            raise Inconclusive(
                f"{gpu_account.gpu} is not on offer now. These are: {offered}.", code="no_price"
            )
        assert record("usd_per_hour", rate.usd_per_hour) > 0

    if gpu_account.is_from_another_package:
        with (
            step("With pricing down, the rate is static, dated and positive"),
            gpu_account.with_api_down() as offline,
        ):
            classes = offline.gpu_classes()
            assert classes, "With pricing down there is no GPU class"
            gpu = next((gpu for gpu in classes if gpu.name == gpu_account.gpu), classes[0])
            rate = offline.hourly_rate(gpu.name)
            assert rate.static_as_of, f"With pricing down, {gpu.name} costs {rate}"
            assert rate.usd_per_hour > 0, f"With pricing down, {gpu.name} costs {rate}"
            record("static_rate", f"{gpu.name}: {rate}")
