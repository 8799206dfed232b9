"""The service's validation of a dispatch. Like prime-rl's, it refuses every key that it does not know.

It knows the keys of the outer tables. A table that is not spelled out here may hold anything.
"""

from collections.abc import Iterator
from typing import Any

Place = tuple[str | int, ...]
Problem = dict[str, Any]

FREE_FORM = ("env_vars", "vllm")
_TEXTS = object()  # a table of any keys, whose values are all text
_UNKNOWN = "Extra inputs are not permitted"


def _table(keys: str, **spelled_out: Any) -> dict[str, Any]:
    return dict.fromkeys(keys.split()) | spelled_out


_SHARED = "ckpt log monitors tokenizer max_steps output_dir weight_broadcast resume"
_RL = _table(
    f"name type {_SHARED} seq_len run rollout_transport",
    env_vars=_TEXTS,
    model=_table("name vlm"),
    deployment=_table(
        "type gpus_per_node num_train_gpus num_infer_gpus num_train_nodes num_infer_nodes "
        "num_infer_replicas nodes_per_fsdp_group orchestrator_on_inference"
    ),
    trainer=_table(f"{_SHARED} model data loss optim scheduler heartbeat", env_vars=_TEXTS),
    orchestrator=_table(
        f"{_SHARED} algo model renderer eval batch_size token_batch_size group_size concurrency seq_len "
        "max_off_policy_steps tasks_per_minute collect_inference_metrics heartbeat",
        env_vars=_TEXTS,
        train=_table("sampling", source=_table("name env serve ratio sampling group_size algo")),
    ),
    inference=_table("vllm server router deployment weight_broadcast log", env_vars=_TEXTS),
)
_SFT = _table(
    f"name type {_SHARED} model renderer data val eval inference optim scheduler deployment", env_vars=_TEXTS
)
_FULL_REQUEST = "name mode teamId imageTag gpuType volume sourceRef hfToken wandbApiKey clusterId"
_SHARED_REQUEST = _table(
    "name team_id environments secrets rollouts_per_example max_steps batch_size loss teacher monitoring "
    "max_tokens temperature temp_scheduler extra_body enable_thinking reasoning_effort eval val buffer "
    "learning_rate lora_alpha max_inflight_rollouts oversampling_factor checkpoints adapters checkpoint_id "
    "compute_size tailscale run_config pre_batch_filters post_batch_filters",
    model=_table("name"),
)


def problem(place: Place, message: str) -> Problem:
    return {"loc": ["body", *place], "msg": message}


def _against(schema: Any, given: Any, place: Place) -> Iterator[Problem]:
    if schema is None:
        return
    if isinstance(given, list) and place[-1:] == ("source",):
        for position, item in enumerate(given):
            yield from _against(schema, item, (*place, position))
    elif not isinstance(given, dict):
        yield problem(place, "Input should be a valid dictionary")
    elif schema is _TEXTS:
        for key in (key for key, value in given.items() if not isinstance(value, str)):
            yield problem((*place, key), "Input should be a valid string")
    else:
        for key, value in given.items():
            if key in schema:
                yield from _against(schema[key], value, (*place, key))
            else:
                yield problem((*place, key), _UNKNOWN)


def _required(body: Any, place: tuple[str, ...], kind: type) -> list[Problem]:
    for key in place:
        body = body.get(key) if isinstance(body, dict) else None
    return [] if isinstance(body, kind) else [problem(place, "Field required")]


def problems_of_full(body: Any) -> list[Problem]:
    if missing := _required(body, ("config", "model", "name"), str):
        return missing
    schema = _table(_FULL_REQUEST, config=_SFT if body.get("mode") == "sft" else _RL)
    if problems := list(_against(schema, body, ())):
        return problems
    config = body["config"]
    steps = [
        table.get("max_steps")
        for table in (config, config.get("trainer"), config.get("orchestrator"))
        if table
    ]
    if len({str(count) for count in steps if count is not None}) > 1:
        return [problem(("config", "max_steps"), "The shared value and a component's own disagree")]
    return []


def problems_of_shared(body: Any) -> list[Problem]:
    missing = _required(body, ("model", "name"), str) + _required(body, ("environments",), list)
    return missing or list(_against(_SHARED_REQUEST, body, ()))
