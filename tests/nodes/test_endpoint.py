"""C77, against the real llama.cpp server and against servers that misbehave."""

import json

import pytest
from flask import request

from tests.nodes.endpoints import ended, serve

KEY = "sk-0f9e8d7c6b5a4321"


def test_it_runs_against_the_real_server(mlconform):
    ran = mlconform("run", "C77", "--target", "lab")
    result = ran.case("C77")
    assert result["verdict"] == "pass" or result["reason_code"] == "runner_stalled", ran.output
    assert result["metrics"]["requests_sent"] == 12
    assert result["metrics"]["first_token_seconds"] > 0


def test_a_refused_key_is_an_error_and_is_never_shown(mlconform, tmp_path):
    url = serve(lambda: (f"no such key: {request.headers['Authorization']}", 401))
    (tmp_path / "mlconform.yaml").write_text(
        f"endpoint: {{url: '{url}', key_env: KEY, rate: 50, duration: 0.1}}"
    )
    ran = mlconform("run", "C77", env={"KEY": KEY})
    assert ran.code == 3, ran.output
    assert "no such key" in ran.case("C77")["reason"]
    assert not any(KEY in file.read_text() for file in ran.out.rglob("*") if file.is_file())
    assert KEY not in ran.output


@pytest.fixture
def loaded(mlconform, tmp_path):
    """Runs C77 on a server that answers so. Gives the run, and the requests that the server got."""

    def run(answer, **more):
        asked = []
        url = serve(lambda: asked.append(request.json) or answer())
        section = {"url": url, "rate": 50, "duration": 0.2} | more
        (tmp_path / "mlconform.yaml").write_text(json.dumps({"endpoint": section}))
        return mlconform("run", "C77"), asked

    return run


def test_a_load_of_over_a_million_tokens_is_not_begun(loaded):
    ran, asked = loaded(ended, max_tokens=100_000)
    assert ran.case("C77")["reason_code"] == "unsafe"
    assert "Raise endpoint.max_total_tokens from 1,000,000" in ran.case("C77")["reason"]
    assert asked == []


def test_the_servers_own_count_of_a_prompt_bounds_the_load(loaded):
    ran, asked = loaded(lambda: ended(usage={"prompt_tokens": 100_000}))
    assert ran.case("C77")["reason_code"] == "unsafe"
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("answer", "model", "words"),
    [
        (lambda: ("no such model", 404), "onyl", "does not list. Did you mean only?"),
        (lambda: ended(model="only"), "onyl", "The first request got a reply from only"),
        (lambda: ("no such field", 422), "only", "HTTP 422: no such field"),
    ],
)
def test_a_mistake_in_the_target_is_an_error_and_stops_the_load(loaded, answer, model, words):
    ran, asked = loaded(answer, model=model)
    assert ran.code == 3
    assert words in ran.case("C77")["reason"]
    assert len(asked) == 1


def test_a_gateway_may_serve_a_model_that_it_does_not_list(loaded):
    ran, _ = loaded(lambda: ended(model="tuned"), model="tuned")
    assert ran.verdicts == {"C77": "pass"}, ran.output
