from harness.core import Need, case, expect, step
from harness.provider.checks.account import ProviderAccount, outcome_of


@case(
    "C50",
    title="Missing and wrong credentials are named, not hidden",
    needs=[Need.PROVIDER],
    seconds=0.2,
    required_in=["hosted", "acceptance"],
)
def test_credentials(gpu_account: ProviderAccount) -> None:
    """A missing key is named before anything is rented, and a wrong key never looks like an empty account."""
    variables = gpu_account.credentials()

    with step("With every credential, preflight names nothing"):
        provider = gpu_account.as_configured()
        expect("What preflight names", provider.preflight(), [])
        assert provider.is_configured()

    with step("Preflight names exactly what is missing, without a request"):
        calls = gpu_account.calls
        for missing in [*([variable] for variable in variables), variables]:
            provider = gpu_account.without(missing)
            expect(f"What preflight names without {missing}", sorted(provider.preflight()), missing)
            assert not provider.is_configured()
        expect("The number of requests", gpu_account.calls - calls, 0)

    with step("A wrong key is refused, not shown an empty account"):
        stranger = gpu_account.with_wrong_key()
        listing = outcome_of(lambda: stranger.sweep_orphans((), dry_run=True))
        expect("A listing with a wrong key", listing, "refused")
