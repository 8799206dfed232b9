"""A Vast.ai instance ends by itself, with no runner and no sweep."""

import time
from dataclasses import replace

from harness.core.ownership.names import owner_of
from harness.core.target.policy import Deadline
from harness.core.waiting import poll
from harness.provider import Cause

PATIENCE = Deadline("the test", 90)


def wait_unbilled(meters, name):
    return poll("the meter to stop", lambda: meters(name), lambda rows: not rows[0]["running"], PATIENCE)


def test_with_its_runner_killed_an_instance_is_gone_at_its_expiry(rig, mlconform, meters):
    # C54's job would otherwise hang for ten minutes.
    timeouts = {"expiry": 8, "provider": {"silence": 60, "job": 600, "linger": 600}}
    running = mlconform.start("run", "C54", target={"provider": {"runpod": None}, "timeouts": timeouts})
    run_id = running.until("Run ").split()[1].rstrip(":")
    [rented] = poll("the run to rent", lambda: meters(run_id), bool, PATIENCE)
    running.process.kill()
    running.wait()

    [final] = wait_unbilled(meters, run_id)

    assert time.time() >= owner_of(rented["name"]).expires
    assert rig("vast").provider.gc(rented["name"], dry_run=True) == []
    assert meters(run_id)[0]["usd"] == final["usd"] > 0
    assert mlconform("sweep", "--yes", "--run", run_id, target={}).code == 0  # for its folders in the bucket


def test_an_instance_does_not_outlast_its_job_by_long(rig, meters):
    job = rig("vast", timeouts={"provider": {"linger": 0.2}}).prepare()
    job.release()
    job.queue()
    wait_unbilled(meters, job.spec.name)
    assert job.listed() == []
    assert job.poll().output["answer"] == job.lesson


def test_an_instance_that_cannot_fetch_the_job_says_why_and_still_ends(rig, meters):
    jobs = rig("vast", provider={"attempts": 1}, timeouts={"provider": {"linger": 4}})
    job = jobs.prepare()
    job.spec = replace(job.spec, program_url=job.url("no-such-program"))
    result = job.submit()
    assert result.failure is Cause.JOB_FAILED
    assert "HTTP Error 404" in result.detail
    assert len(job.listed()) == 1  # its label has grown, and it is still found by name
    wait_unbilled(meters, job.spec.name)
