"""The limits and the odd answers of the real RunPod and Vast.ai, which the stand-ins share."""

import time
from contextlib import ExitStack
from dataclasses import replace

import httpx
import pytest

from harness.core import Inconclusive, timeline
from harness.core.clients.http import ApiError
from harness.provider import Cause, Handle, State
from harness.provider.checks.serving import AdapterEndpoint
from harness.provider.interface.contract import Workers
from tests.lab.kubectl import eventually


def refusals():
    return [call for call in timeline.current().transcript if "< 429" in call]


def test_vast_refuses_a_long_variable(stand_ins):
    vast = stand_ins["vast"]
    body = {"image": "any", "disk": 8, "runtype": "args", "args": ["true"], "env": {"URL": "x" * 257}}
    headers = {"Authorization": f"Bearer {vast['key']}"}

    def past_the_rate_limit():  # which the test before may have used up
        reply = httpx.put(f"{vast['url']}/api/v0/asks/9001/", json=body, headers=headers, trust_env=False)
        return reply.status_code != 429 and reply

    reply = eventually(past_the_rate_limit)
    assert reply.status_code == 400
    assert reply.json()["msg"] == "an env value is longer than 256 characters"


def test_vast_runs_a_job_whose_urls_carry_a_session_token(rig):
    job = rig("vast").prepare()
    token = "#" + "t" * 2500  # the length of one, in a part that the bucket is not sent
    job.spec = replace(
        job.spec, program_url=job.spec.program_url + token, order_url=job.spec.order_url + token
    )
    job.start()
    assert job.finish()["answer"] == job.lesson


def test_vast_calls_an_instance_that_is_gone_by_two_names(rig):
    provider = rig("vast").provider
    provider.destroy(Handle("vast", "1"))
    provider.cancel(Handle("vast", "1"))
    answers = "".join(timeline.current().transcript)
    assert "not_found" in answers
    assert "no_such_instance" in answers


@pytest.mark.parametrize("switch", ["offer-cannot-start", "offer-repriced"])
def test_vast_goes_on_to_the_next_offer(rig, lab, switch):
    jobs = rig("vast")
    job = jobs.prepare()
    job.rental.open()
    with lab.switch("provider", switch, "9030"):
        handle = jobs.provider.start(job.spec, job.spec.name, ["9030", "9031"], ())
    job.save_handle(handle)
    assert handle.machine_id == "531"


def test_a_rate_limit_of_over_a_minute_is_waited_out(rig, lab, monkeypatch, tmp_path):
    provider = rig("vast").provider
    with ExitStack() as limited, monkeypatch.context() as patch:
        limited.enter_context(lab.switch("provider", "rate-limited"))
        patch.setenv("MLCONFORM_STATE", str(tmp_path))  # turns booked by this clock stay out of the lab's
        slept, real = [], time.monotonic

        def sleep(seconds):
            slept.append(seconds)
            if sum(slept) > 70:
                limited.close()

        patch.setattr(time, "sleep", sleep)
        patch.setattr(time, "monotonic", lambda: real() + sum(slept))
        assert provider.hourly_rate("RTX 4090").static_as_of is None
    assert len(refusals()) > 8


def test_a_rate_limit_that_never_ends_is_an_error(rig, lab):
    provider = rig("vast", timeouts={"provider": {"rate_limit": 0.5}}).provider
    provider = type(provider)(replace(provider.context, attempts=2))
    with (
        lab.switch("provider", "rate-limited"),
        pytest.raises(ApiError, match="429: API requests too frequent"),
    ):
        provider.resources()


@pytest.mark.full
def test_at_vasts_published_pace_no_call_is_refused(rig, lab):
    with lab.switch("provider", "rate-limit-factor", "1"):
        time.sleep(60)  # the calls of earlier tests leave the minute's window
        jobs = rig("vast", provider={"vast": {"rate_limit_factor": 1}})
        first, second = jobs.prepare(), jobs.prepare()
        first.queue()
        second.start()
        assert second.finish()["answer"] == second.lesson
        first.destroy()
        second.destroy()
    assert refusals() == []


def test_throttled_workers_are_no_failure_of_the_platform(rig, lab):
    jobs = rig("runpod", timeouts={"provider": {"throttled": 0.3, "serve": 0.3}, "request": 1})
    job = jobs.prepare()
    with lab.switch("provider", "no-capacity"):
        with pytest.raises(Inconclusive, match=r"no GPU of this class free.*1 throttled") as training:
            job.submit()
        with pytest.raises(Inconclusive, match="no GPU of this class free") as serving:
            AdapterEndpoint(jobs, job).wait_models()
        assert jobs.provider.workers(job.handle) == Workers(running=0, starting=0, throttled=1)
    assert training.value.code == serving.value.code == "no_capacity"


@pytest.mark.full
def test_cases_take_turns_within_a_new_accounts_quota(stand_ins, lab, mlconform):
    """C55 and C57 together hold six workers, and the account has five."""
    target = {"provider": {"vast": None, "runpod": {"worker_quota": 5}}}
    with lab.switch("provider", "new-account"):
        ran = mlconform("run", "C55", "C57", "--repeat", "2", "-n", "3", target=target)
    assert [result["verdict"] for result in ran.report["cases"]] == ["pass"] * 4, ran.output


def test_a_quota_that_others_have_filled_is_named(rig, lab):
    jobs = rig("runpod", provider={"runpod": {"worker_quota": 5}}, timeouts={"provider": {"settle": 0.1}})
    with lab.switch("provider", "new-account"), lab.switch("provider", "no-capacity"):
        for _ in range(jobs.provider.free_workers()):
            jobs.prepare().queue()
        with pytest.raises(Inconclusive, match=r"quota is full.*workers quota \(5\)") as refusal:
            jobs.prepare().queue()
    assert refusal.value.code == "quota"


def test_runpod_may_refuse_a_second_cancel_and_answer_409_once_the_endpoint_is_gone(rig, lab):
    jobs = rig("runpod")
    job = jobs.prepare()
    with (
        lab.switch("provider", "finished-job-refuses-cancel"),
        lab.switch("provider", "deleted-reads-as-paused"),
    ):
        job.queue()
        jobs.provider.cancel(job.handle)
        jobs.provider.cancel(job.handle)
        assert job.wait_ended().failure is Cause.JOB_PREEMPTED
        job.destroy()
        assert rig("runpod").provider.status(job.handle, job.spec).state is State.ENDED


def test_runpods_worker_is_told_to_skip_its_own_checks(rig):
    jobs = rig("runpod")
    env = jobs.provider.preview(jobs.prepare().spec)[0][1]["env"]
    assert env["RUNPOD_SKIP_AUTO_SYSTEM_CHECKS"] == env["RUNPOD_SKIP_GPU_CHECK"] == "true"
