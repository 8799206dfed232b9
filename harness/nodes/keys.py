"""The target's keys for accepting hardware: `cluster.nodes`, `cluster.order` and `cluster.storage_test`."""

import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from harness.core.target.fields import Seconds, Section, Text

WHOLE_NODES, FAST_NETWORK, STORAGE_TEST = "whole_nodes", "node_network", "storage_test"  # what they allow
DEFAULT_TOLERANCE = 0.1
_SUFFIXES = {"": 1} | {
    letter + binary: (1024 if binary else 1000) ** power
    for power, letter in enumerate("KMGT", 1)
    for binary in ("", "I")
}


def _parse_size(value: object) -> int:
    """Bytes from a number, or from text such as `10Gi`, `10 GiB` or `500MB`."""
    match = re.fullmatch(r"\s*(\d{1,18}(?:\.\d+)?)\s*([kKMGT]i?|)B?\s*", str(value))
    if not match:
        raise ValueError("is not a size. Write it as 512Mi, 10Gi or 50GB")
    if (size := int(float(match[1]) * _SUFFIXES[match[2].upper()])) < 2**20:
        raise ValueError("is less than 1Mi. Give it a unit, as in 10Gi")
    return size


Size = Annotated[int, BeforeValidator(_parse_size)]


class NodeLoad(Section):
    matrix: int = Field(8192, ge=64, le=32768, description="The side of the matrices that are multiplied")
    memory: Size = Field(2**30, description="What is copied to measure memory. It must outgrow the caches")
    all_reduce: Size = Field(2**30, description="What each rank adds to an all-reduce")
    measure: Seconds = Field(10, description="How long each figure is measured, after its warm-up")
    burn: Seconds = Field(300, description="How long C72 and C73 keep a node under load")


class FastNetwork(Section):
    resources: dict[str, Text] = Field({}, description="What C75's pods request, such as the network's cards")
    annotations: dict[str, Text] = Field({}, description="For C75's pods")
    env: dict[str, Text] = Field({}, description="For C75's pods, such as `NCCL_IB_HCA`")
    env_script: str | None = Field(
        None, pattern="^/", description="A file in the pod that bash sources first"
    )
    capabilities: list[Annotated[str, Field(pattern="^[A-Z_]+$")]] = Field(
        [],
        description="Such as `IPC_LOCK`. With any, C75's pods run as root and leave the `restricted` profile",
    )
    host_paths: dict[Annotated[str, Field(pattern="^/")], Annotated[str, Field(pattern="^/")]] = Field(
        {}, description="Folders of the node, each with where C75's pods mount it, read-only"
    )


class WholeNodes(Section):
    selector: dict[str, Text] = Field(
        min_length=1, description="The labels of the nodes that C70 to C75 may take whole"
    )
    at_once: int = Field(ge=1, strict=True, description="How many of them may be held at once. C75 needs 2")
    image: str | None = Field(None, description="An image with PyTorch. Default: `cluster.images.torch`")
    env: dict[str, Text] = Field({}, description="For the pods of C70 to C75")
    tolerance: float = Field(
        DEFAULT_TOLERANCE, gt=0, lt=1, description="How far below its peers a figure may be: 0.1 is a tenth"
    )
    every_link: bool = Field(False, description="C75 tests every pair of nodes, in as many rounds as nodes")
    load: NodeLoad = Field(default_factory=lambda: NodeLoad.model_construct())
    network: FastNetwork = Field(default_factory=lambda: FastNetwork.model_construct())


class Order(Section):
    nodes: int | None = Field(None, ge=1, description="How many nodes were ordered")
    accelerators: int | None = Field(None, ge=1, description="How many accelerators each should have")
    model: Text | None = Field(
        None, description="The devices as they are sold, such as `H100 SXM` or `HGX B200`"
    )
    memory_gb: float | None = Field(
        None, gt=0, description="Each device's memory as it is sold. A tenth may be reserved"
    )
    pcie_width: int | None = Field(
        None, ge=1, description="Lanes to each device. Default: what its peers have"
    )
    fabric: str | None = Field(
        None,
        description="The fast network, such as `InfiniBand`. C75 fails on TCP, or on another that NCCL names",
    )

    @model_validator(mode="after")
    def _names_a_fast_network(self) -> Self:
        if (self.fabric or "").casefold() in ("tcp", "none", "ethernet"):
            raise ValueError("fabric names a network that is faster than TCP. Leave it out if there is none")
        return self


class StorageTest(Section):
    size: Size = Field(description="The file that each node writes in C76, such as `10Gi`")
    streams: int = Field(8, ge=1, le=64, description="How many threads of a node write and read it")
    timeout: Seconds = Field(1800, description="The longest that writing and reading it back may take")


class NodeKeys(Section):
    nodes: WholeNodes | None = Field(None, description="Lets C70 to C75 take whole nodes")
    order: Order | None = Field(None, description="What was ordered, for C70, C73 and C75")
    storage_test: StorageTest | None = Field(None, description="Lets C76 load the shared volume")
