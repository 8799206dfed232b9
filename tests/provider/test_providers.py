"""RunPod and Vast against their stand-ins, when something goes wrong."""

from dataclasses import replace

import httpx
import pytest

from harness.core import Inconclusive, timeline
from harness.core.ownership.names import Owner, new_run_id, owned_name
from harness.provider import Cause, GpuClass, Handle
from harness.provider.checks.account import ProviderAccount
from harness.provider.checks.device import advertised_cards


def test_the_name_is_in_the_ledger_before_the_create_call(rig, meters, variant):
    jobs = rig(variant)
    job, start, seen = jobs.prepare(), jobs.provider.start, []

    def spying_start(*arguments):
        run = jobs.case_run.run
        seen.append((job.spec.name in [entry.name for entry in run.ledger.outstanding()], meters(run.id)))
        return start(*arguments)

    jobs.provider.start = spying_start
    job.queue()
    assert seen == [(True, [])]


def test_a_lost_create_reply_rents_once(rig, lab, variant):
    job = rig(variant).prepare()
    with lab.switch("provider", "create-reply-lost"):
        job.queue()
    assert [resource.id for resource in job.listed()] == [job.handle.resource_id]


def test_a_resource_that_no_handle_names_is_still_torn_down(rig, lab, meters, variant):
    jobs = rig(variant, timeouts={"provider": {"settle": 0.1}})
    job = jobs.prepare()
    job.rental.open()
    jobs.provider.start(job.spec, job.spec.resource_name(2), (), ())
    jobs.driver.remove(jobs.case_run.run.ledger.outstanding()[0])
    assert [row["running"] for row in meters(job.spec.name)] == [False]


def test_with_pricing_down_the_rate_is_static_and_dated(rig, lab, variant):
    with lab.switch("provider", "pricing-down"):
        static = rig(variant).rate
    assert static.static_as_of
    assert "static, as of 2026-12-01" in str(static)
    assert rig(variant).rate.static_as_of is None


def test_preflight_names_the_missing_key_without_a_request(rig, variant):
    account = ProviderAccount(rig(variant).case_run)
    [key] = account.credentials()
    assert account.as_configured().preflight() == []
    assert account.without([key]).preflight() == [key]
    assert key == f"MLCONFORM_LAB_{variant.upper()}_KEY"
    assert account.calls == 0


def test_a_mistyped_class_suggests_the_right_one(rig):
    with pytest.raises(Inconclusive, match="Did you mean AMPERE_16"):
        rig("runpod").provider.hourly_rate("AMPERE16")


def test_a_wrong_key_is_never_gone_or_offline(rig, variant, monkeypatch):
    job = rig(variant).prepare()
    job.queue()
    with monkeypatch.context() as patch:
        patch.setenv(f"MLCONFORM_LAB_{variant.upper()}_KEY", "not-the-right-key")
        stranger = rig(variant).provider
    for call in (
        lambda: stranger.destroy(job.handle),
        lambda: stranger.cancel(job.handle),
        lambda: stranger.poll(job.handle, job.spec, on_progress=print),
        lambda: stranger.gc(job.spec.name),
        stranger.gpu_classes,
    ):
        with pytest.raises(Inconclusive) as refusal:
            call()
        assert refusal.value.code == "credentials"


def test_a_handle_without_ids_is_a_no_op(rig, variant):
    provider = rig(variant).provider
    provider.cancel(Handle(variant))
    provider.destroy(Handle(variant))
    assert timeline.current().transcript == []


def test_gc_takes_whole_names_of_the_harness_only(rig, variant):
    jobs = rig(variant)
    name = jobs.case_run.name("job")
    jobs.prepare(name=f"{name}2").queue()
    assert jobs.provider.gc(name) == []
    for foreign in ("", "mlc-", "production"):
        with pytest.raises(ValueError, match="left alone"):
            jobs.provider.gc(foreign)


def test_an_unbounded_sweep_takes_dead_runs_only(rig, variant):
    jobs = rig(variant)
    dead_run = new_run_id()
    names = [owned_name(Owner(dead_run, 0), "job"), "production", "mlc-lookalike-00000000-job"]
    names.append(jobs.case_run.name("job"))
    rented = [jobs.provider.start(jobs.prepare().spec, name, (), ()) for name in names]
    try:
        active = {found.owner.run_id for found in jobs.driver.find()} - {dead_run}
        assert [resource.name for resource in jobs.provider.sweep_orphans(active)] == names[:1]
        assert {resource.name for resource in jobs.provider.resources()} >= set(names[1:])
    finally:
        for handle in rented:
            jobs.provider.destroy(handle)


def test_a_runpod_queue_whose_workers_crash_ends_with_that_cause(rig, lab):
    job = rig("runpod", timeouts={"provider": {"unhealthy": 0.3}}).prepare()
    with lab.switch("provider", "worker-crashes"):
        result = job.submit()
    assert result.failure == Cause.STALLED
    assert result.limit == "provider.unhealthy"
    assert "1 unhealthy" in result.detail


def test_an_expired_runpod_job_is_not_a_success(rig, lab, stand_ins):
    job, runpod = rig("runpod").prepare(), stand_ins["runpod"]
    with lab.switch("provider", "no-capacity"):
        job.queue()
        expiring = httpx.post(
            f"{runpod['queue_url']}/{job.handle.resource_id}/run",
            json={"input": {}, "policy": {"ttl": 1}},
            headers={"Authorization": f"Bearer {runpod['key']}"},
            trust_env=False,
        )
        job.adopt(replace(job.handle, job_id=expiring.json()["id"]))
        result = job.poll()
    assert result.failure is Cause.JOB_PREEMPTED
    assert "expired" in result.detail


def test_a_crashed_job_fails_in_its_own_words(rig, variant):
    jobs = rig(variant, provider={"attempts": 1})
    job = jobs.prepare()
    order = httpx.get(job.spec.order_url, trust_env=False).json()
    folder = httpx.URL(job.spec.order_url).path.split("/provider/")[1].removesuffix("/order")
    jobs.store.put(folder, "order", order | {"lesson": "not digits"})
    result = job.submit()
    assert result.failure is Cause.JOB_FAILED
    assert "substring not found" in result.detail


def cheapest_machine(jobs):
    probe = jobs.prepare()
    probe.queue()
    probe.destroy()
    return probe.handle.machine_id


def test_vast_gives_up_a_broken_machine_and_leaves_it_out_from_then_on(rig, lab):
    jobs = rig("vast")
    broken, job, later = cheapest_machine(jobs), jobs.prepare(), jobs.prepare()
    with lab.switch("provider", "broken-machines", broken):
        job.start()
        later.queue()
    assert broken not in (job.handle.machine_id, later.handle.machine_id)
    assert [resource.name for resource in job.listed()] == [f"{job.spec.name}-r1"]
    [warning] = jobs.case_run.warnings
    assert f"Machine {broken}" in warning
    assert "the host stopped answering" in warning


@pytest.mark.full
def test_c53_too_gives_up_a_broken_machine(rig, lab, mlconform):
    with lab.switch("provider", "broken-machines", cheapest_machine(rig("vast"))):
        result = mlconform("run", "C53", target={"provider": {"runpod": None}}).case("C53[vast]")
    assert result["verdict"] == "pass", result["reason"]
    assert len(result["warnings"]) == 1, result["reason"]


def test_vast_rents_only_the_offers_given_and_never_above_the_ceiling(rig):
    jobs = rig("vast")
    job = jobs.prepare()
    job.rental.open()
    assert jobs.provider.start(job.spec, job.spec.name, ["9030"], ()).machine_id == "530"
    with pytest.raises(Inconclusive, match="price_margin"):
        jobs.provider.start(replace(job.spec, max_usd_per_hour=0.01), job.spec.name, (), ())


def test_runpod_ignores_offers_and_machines(rig):
    jobs = rig("runpod")
    job = jobs.prepare()
    job.rental.open()
    assert jobs.provider.start(job.spec, job.spec.name, ["no such offer"], {""}).job_id


def test_each_provider_says_what_it_advertised(rig, variant):
    jobs = rig(variant)
    job = jobs.prepare()
    job.queue()
    pool = [GpuClass("NVIDIA RTX A4000", 16), GpuClass("NVIDIA RTX A4500", 20)]
    assert advertised_cards(jobs, job) == {"runpod": pool, "vast": [GpuClass("RTX 4090", 24)]}[variant]
