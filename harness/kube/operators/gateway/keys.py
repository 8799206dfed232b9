"""The target's keys for the Gateway API."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from harness.core.target.fields import NAME, NamespacedName, Port, Section, spelled_like


class GatewaySettings(Section):
    name: NamespacedName | None = Field(
        None, description="An existing Gateway that C60 attaches its route to, as `namespace/name`"
    )
    listener: str | None = Field(
        None, description="Its listener. Default: the first for HTTP, else for HTTPS"
    )
    class_name: Annotated[str, spelled_like("istio", NAME)] | None = Field(
        None, description="Or the class of a new Gateway, which may get a public address that bills"
    )
    port: Port = Field(80, description="The port of a new Gateway's listener")
    address: (
        Annotated[str, spelled_like("host or host:port", r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?")] | None
    ) = Field(
        None, description="Where a pod reaches the Gateway, if not at the address and port that it states"
    )

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if bool(self.name) == bool(self.class_name):
            raise ValueError("needs either name, for an existing Gateway, or class_name, for a new one")
        return self


class GatewayKeys(Section):
    gateway: GatewaySettings | None = None
