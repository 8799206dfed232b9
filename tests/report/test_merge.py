"""Real shards, merged."""

import json


def verdicts(report):
    profiles = [(each["name"], each["verdict"], each["reasons"]) for each in report["profiles"]]
    return [(case["id"], case["verdict"]) for case in report["cases"]], profiles, report["exit_code"]


def allure_statuses(ran):
    results = (json.loads(file.read_text()) for file in ran.out.glob("allure-results/*-result.json"))
    return sorted((result["name"], result["status"], len(result.get("steps", []))) for result in results)


def test_two_shards_merge_into_the_same_verdicts_as_one_run(own_run, mlconform, tmp_path):
    whole = own_run("--profile", "mine")
    shards = [own_run("--profile", "mine", "--shard", shard) for shard in ("2/2", "1/2")]
    assert all(0 < len(shard.report["cases"]) < 6 for shard in shards)
    for _ in range(2):  # merging again replaces the earlier merge
        merged = mlconform("report", *(shard.out for shard in shards), "--out", tmp_path / "merged")
        assert merged.code == whole.code == 1, merged.output
        assert verdicts(merged.report) == verdicts(whole.report)
        assert allure_statuses(merged) == allure_statuses(whole)
    assert "last line" in (merged.out / "evidence" / "X2" / "pod.log").read_text()
    assert "last line" in (merged.out / "report.html").read_text()
