"""What one provider can do for this run. Read-only."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from harness.core.capabilities import Capability, Need, absent, present, unknown
from harness.core.errors import Inconclusive, Missing
from harness.provider import registry
from harness.provider.bucket.job_bucket import JobBucket
from harness.provider.interface.context import Context
from harness.provider.interface.contract import HasWorkerQuota, Rate, ScalesToZero, Serves

_FEATURES: dict[Need, tuple[type, str]] = {
    Need.PROVIDER_SCALE_TO_ZERO: (ScalesToZero, "workers that scale to zero"),
    Need.PROVIDER_SERVING: (Serves, "OpenAI-compatible gateway"),
}


def _not_set(need: Need, variables: list[str]) -> Capability:
    one = len(variables) == 1
    evidence = f"{', '.join(variables)} {'is' if one else 'are'} not set"
    remedy = f"Export {'it' if one else 'them'}, or name an env_file in the target."
    return absent(need, evidence, remedy, Missing.NO_CREDENTIALS)


def _storage(store: JobBucket | None) -> Capability:
    need = Need.PROVIDER_STORAGE
    if store is None:
        remedy = "Name one under provider.storage."
        return absent(need, "Jobs have no bucket to report to", remedy, Missing.NOT_CONFIGURED)
    if missing := store.missing_variables():
        return _not_set(need, missing)
    return present(
        need, f"keys for the bucket {store.name} are set; they are tried before anything is rented"
    )


@dataclass(frozen=True)
class ProbedProvider:
    capabilities: list[Capability]
    rate: Rate | None
    free_workers: int | None


def probe(context: Context[Any], store: JobBucket | None, needs: Collection[str]) -> ProbedProvider:
    provider, name, settings = registry.build(context), context.name, context.settings
    rate = free = None
    if missing := provider.preflight():
        # Name all at once what the user must go and fetch.
        missing = [*missing, *(store.missing_variables() if store and Need.PROVIDER_STORAGE in needs else [])]
        account = _not_set(Need.PROVIDER, missing)
    else:
        try:
            ours = provider.sweep_orphans((), dry_run=True)
            free = provider.free_workers() if isinstance(provider, HasWorkerQuota) else None
            room = "" if free is None else f"; room for {free} workers within the target's worker_quota"
            rate = provider.hourly_rate(settings.gpu)
            evidence = f"{settings.gpu} at {rate}; {len(ours)} of the harness's resources listed{room}"
            account = present(Need.PROVIDER, evidence)
        except Inconclusive as error:
            refused = f"The key in {settings.key_env} was refused. " if error.code == "credentials" else ""
            account = unknown(Need.PROVIDER, f"{refused}{error}")
        except Exception as error:  # a reply of another shape, or another package's own error
            account = unknown(Need.PROVIDER, repr(error))

    found, remedy = [account, _storage(store)], "Run this case on a provider that does."
    for need, (protocol, feature) in _FEATURES.items():
        lacking = absent(need, f"{name} offers no {feature}", remedy, Missing.UNSUPPORTED)
        found.append(present(need, feature) if isinstance(provider, protocol) else lacking)
    # What stops the account comes before anything that it lacks.
    named = [replace(one if rate else account, name=f"{one.name}[{name}]") for one in found]
    return ProbedProvider(named, rate, free)
