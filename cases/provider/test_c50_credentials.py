from harness.core import case, expect, step
from harness.provider import ProviderAccount
from harness.provider.checks.account import outcome_of


@case(
    "C50",
    title="Missing and wrong credentials are named, not hidden",
    seconds=0.2,
    required_in=["hosted", "acceptance"],
)
def test_credentials(gpu_account: ProviderAccount) -> None:
    """Only the account's own key is shown the account, and a wrong one never looks like an empty account."""
    with step("A wrong key is refused, not shown an empty account"):
        stranger = gpu_account.with_wrong_key()
        listing = outcome_of(lambda: stranger.sweep_orphans((), dry_run=True))
        assert listing == "refused", "A wrong key was answered with a listing"

    with step("A request with no key is refused"):
        assert gpu_account.listing_with_no_key() == "refused", "No key was sent, and a listing came back"

    with step("The account's own key is still accepted"):
        provider = gpu_account.as_configured()
        listing = outcome_of(lambda: provider.sweep_orphans((), dry_run=True))
        assert listing != "refused", "After one wrong key, the right one is refused too"

    if gpu_account.is_from_another_package:
        with step("With every credential, preflight names nothing"):
            expect("What preflight names", provider.preflight(), [])
            assert provider.is_configured()

        with step("Preflight names exactly what is missing, without a request"):
            variables, calls = gpu_account.credentials(), gpu_account.calls
            for missing in [*([variable] for variable in variables), variables]:
                provider = gpu_account.without(missing)
                expect(f"What preflight names without {missing}", sorted(provider.preflight()), missing)
                assert not provider.is_configured()
            expect("The number of requests", gpu_account.calls - calls, 0)
