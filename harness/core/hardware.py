"""What a hardware case found on one node. It is the result's `data.hardware`, which the report draws."""

from typing import Literal, get_args

from pydantic import Field

from harness.core.results import CaseResult, ReportPart

DATA_KEY = "hardware"
WHOLE_ORDER = "ALL"  # the variant of C70 that counts the nodes; a node's name has no capitals
Advice = Literal["return", "check the link", "change a setting", "retest"]
GRAVEST_FIRST: tuple[Advice, ...] = get_args(Advice)


class NodeFigure(ReportPart):
    value: float = Field(description="Of the node's slowest device, in the better of its measurements")
    device: int = 0
    first: float | None = Field(None, description="The first measurement, if there was a second")
    floor: float | None = Field(None, description="None if there was nothing to judge it by")
    basis: str = Field("", description="Where the floor comes from")
    median: float | None = Field(None, description="Among the nodes of its kind, if there are enough")
    outlier: bool = False
    by_peers_alone: bool = Field(False, description="It would pass among peers that are all as slow")
    peak: float | None = Field(None, description="The maker's published figure")

    @property
    def too_low(self) -> bool:
        return self.floor is not None and self.value < self.floor


class OrderLine(ReportPart):
    item: str
    ordered: str
    found: str
    met: bool


class PairFigure(ReportPart):
    partner: str
    value: float | None = Field(description="None if the pair gave no figure")
    ok: bool


class NodeFinding(ReportPart):
    kind: str = Field("", description="Nodes are compared only with those of the same kind")
    devices: list[str] = Field([], description="Each one's serial number, or else its UUID")
    figures: dict[str, NodeFigure] = {}
    agreed_digest: str | None = None
    order: list[OrderLine] = []
    pairs: list[PairFigure] = []
    bad_links: list[str] = Field([], description="The other end of each")
    rounds: int = 0
    usual_links: dict[str, int] = Field(
        {}, description="The PCIe `width` and `nvlinks` of its peers' devices"
    )
    advice: Advice = Field("return", description="If the case failed")


def finding_of(result: CaseResult) -> NodeFinding | None:
    return NodeFinding.model_validate(result.data[DATA_KEY]) if DATA_KEY in result.data else None
