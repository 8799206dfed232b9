"""The JSON Schema of `report.json`."""

import json

from harness.report.model import FORMAT_VERSION, Report


def schema_text() -> str:
    schema = Report.model_json_schema(mode="serialization")
    schema["properties"]["format_version"] = {"const": FORMAT_VERSION}
    schema["required"] = ["format_version", *schema["required"], "finished", "exit_code"]
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(head | schema | {"title": "mlconform report.json"}, indent=1) + "\n"
