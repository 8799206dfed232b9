"""The contract, derived from six calls to a provider's API. Using it is optional."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import ClassVar, Generic

from harness.core.clients.http import ApiError
from harness.core.errors import Inconclusive, Missing, Skip
from harness.core.ownership.names import owner_of
from harness.core.support.documents import nearest
from harness.core.waiting import poll
from harness.provider.interface.calls import read_presigned
from harness.provider.interface.context import Context, Settings
from harness.provider.interface.contract import (
    GpuClass,
    Handle,
    OnHandle,
    OnProgress,
    PollResult,
    Rate,
    Resource,
    State,
    Status,
)
from harness.provider.interface.spec import JobSpec
from harness.provider.interface.stall_rule import watch


class BaseProvider(ABC, Generic[Settings]):
    """A `Provider` made from six calls: `prices`, `start`, `status`, `stop`, `delete` and `resources`.

    A subclass also sets `STATIC_PRICES`, dollars an hour by `GpuClass`, and the date `STATIC_PRICES_AS_OF`.
    They are used while pricing is down. It has its `context`, and that context's `settings`.
    """

    STATIC_PRICES: ClassVar[Mapping[GpuClass, float]]
    STATIC_PRICES_AS_OF: ClassVar[date]

    def __init__(self, context: Context[Settings]) -> None:
        self.context = context
        self.settings = context.settings
        self._prices: dict[GpuClass, float | None] = {}

    @abstractmethod
    def prices(self, gpu: str | None) -> Mapping[GpuClass, float | None]:
        """Live dollars an hour, of every class or at least of the one named. None: it exists, and has no
        price.
        """

    @abstractmethod
    def start(self, spec: JobSpec, name: str, offers: Sequence[str], excluded: Collection[str]) -> Handle:
        """Rent a resource under this name and start the job on it."""

    @abstractmethod
    def status(self, handle: Handle, spec: JobSpec) -> Status:
        """Where the job stands now. `reported_status` gives its ending."""

    @abstractmethod
    def stop(self, handle: Handle) -> None:
        """End the job. One that is already over or gone is no error."""

    @abstractmethod
    def delete(self, resource_id: str) -> None:
        """One that is already gone is no error."""

    @abstractmethod
    def resources(self) -> list[Resource]:
        """Every page of everything in the account. A listing that fails raises."""

    def reported_status(self, spec: JobSpec) -> Status | None:
        """The ending that a job run with `spec.env` has left in the bucket, if any."""
        result = read_presigned(spec.result_url, spec.limits)
        if result is None:
            return None
        if "error" in result:
            return Status(State.FAILED, result["error"])
        return Status(State.COMPLETED, "the result is in the bucket", result["output"])

    def is_configured(self) -> bool:
        """See `Provider`."""
        return not self.preflight()

    def preflight(self) -> list[str]:
        """See `Provider`."""
        return [] if self.context.secret(self.settings.key_env) else [self.settings.key_env]

    def gpu_classes(self) -> list[GpuClass]:
        """See `Provider`."""
        return list(self._prices if self._learn_prices(None) else self.STATIC_PRICES)

    def hourly_rate(self, gpu: str) -> Rate:
        """See `Provider`."""
        if all(known.name != gpu for known in self._prices):
            self._learn_prices(gpu)
        for prices, as_of in ((self._prices, None), (self.STATIC_PRICES, self.STATIC_PRICES_AS_OF)):
            for known, usd in prices.items():
                if known.name == gpu and usd is not None:
                    return Rate(usd, as_of)
        others = sorted({known.name for known in (*self._prices, *self.STATIC_PRICES)} - {gpu})
        message = f"{self.context.name} has no price for the GPU class {gpu!r}. {nearest(gpu, others)}"
        raise Inconclusive(message, code="no_price")

    def _learn_prices(self, gpu: str | None) -> bool:
        try:
            self._prices.update(self.prices(gpu))
        except ApiError as error:
            if error.transient or error.status == 429:
                return False
            raise
        return True

    def submit_run(
        self,
        spec: JobSpec,
        *,
        on_handle: OnHandle,
        on_progress: OnProgress,
        attempt: int = 0,
        offers: Sequence[str] = (),
        exclude_machine_ids: Collection[str] = (),
    ) -> PollResult:
        """See `Provider`."""
        if missing := self.preflight():
            raise Skip(Missing.NO_CREDENTIALS, f"{' and '.join(missing)} not set", "Export the API key.")
        handle = self.start(spec, spec.resource_name(attempt), offers, exclude_machine_ids)
        on_handle(handle)
        return self.poll(handle, spec, on_progress=on_progress)

    def poll(self, handle: Handle, spec: JobSpec, *, on_progress: OnProgress) -> PollResult:
        """See `Provider`."""
        return watch(lambda: self.status(handle, spec), spec, on_progress)

    def cancel(self, handle: Handle) -> None:
        """See `Provider`."""
        if handle.resource_id:
            self.stop(handle)

    def destroy(self, handle: Handle) -> None:
        """See `Provider`."""
        if handle.resource_id:
            self._destroy_all([Resource(handle.resource_id, handle.resource_name)])

    def gc(self, name: str, *, dry_run: bool = False) -> list[Resource]:
        """See `Provider`."""
        if owner_of(name) is None:
            raise ValueError(f"{name!r} is not a name that the harness gave, so it is left alone.")
        found = [item for item in self.resources() if f"{item.name}-".startswith(f"{name}-")]
        return found if dry_run else self._destroy_all(found)

    def sweep_orphans(
        self, active_runs: Collection[str], *, within: str = "", dry_run: bool = False
    ) -> list[Resource]:
        """See `Provider`."""

        def is_orphan(name: str) -> bool:
            owner = owner_of(name.removeprefix(within)) if name.startswith(within) else None
            return owner is not None and owner.run_id not in active_runs

        found = [item for item in self.resources() if is_orphan(item.name)]
        return found if dry_run else self._destroy_all(found)

    def created_despite(self, error: ApiError, name: str) -> Resource:
        """What a create call made although its reply was lost. Sending it again could rent twice."""
        if error.transient and error.status != 429:
            for resource in self.resources():
                if resource.name == name:
                    return resource
        raise error

    def _destroy_all(self, doomed: list[Resource]) -> list[Resource]:
        refusals = []
        for resource in doomed:
            try:
                self.delete(resource.id)
            except ApiError as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]
        if ids := {resource.id for resource in doomed}:
            poll(
                "the deleted resource to leave the listing",
                lambda: [item for item in self.resources() if item.id in ids],
                lambda left: not left,
                self.context.deadline("provider.gone"),
                describe=lambda left: ", ".join(f"{item.name} ({item.id}) is listed" for item in left),
            )
        return doomed
