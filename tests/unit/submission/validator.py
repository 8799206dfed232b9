"""The offline rules of cncf/k8s-ai-conformance's scripts/validate.go. It shares no code with the product."""

import re
from xml.etree import ElementTree

import yaml

REQUIRED = (
    "kubernetesVersion platformName platformVersion vendorName websiteUrl documentationUrl productLogoUrl "
    "description contactEmailAddress k8sConformanceUrl"
)
STATUSES = ("Implemented", "Partially Implemented", "Not Implemented", "N/A")
UPSTREAM = {
    "secure_accelerator_access": "TestSecureAcceleratorAccess",
    "gang_scheduling": "TestGangScheduling",
    "cluster_autoscaling": "TestAcceleratorClusterAutoscaling",
}


def rejections(folder, checklist):
    """Each as (rule, subject)."""
    product = yaml.safe_load((folder / "PRODUCT.yaml").read_text())
    found = list(_metadata(product["metadata"]))
    for category, demands in yaml.safe_load(checklist.read_text())["spec"].items():
        entries = {entry["id"]: entry for entry in product["spec"].get(category, [])}
        for demand in demands:
            rules = _entry(folder, demand, entries[demand["id"]]) if demand["id"] in entries else ["absent"]
            found += [(rule, demand["id"]) for rule in rules]
    return found


def _metadata(metadata):
    for name in [*REQUIRED.split(), "repoUrl"]:
        value = metadata.get(name, "")
        if not isinstance(value, str) or re.fullmatch(r"\[.*\]", value) or not (value or name == "repoUrl"):
            yield "metadata", name
    pattern = r"https://github\.com/cncf/k8s-conformance/tree/(master|main)/v\d+\.\d+/[^/]+/?"
    if metadata.get("k8sConformanceUrl") and not re.fullmatch(pattern, metadata["k8sConformanceUrl"]):
        yield "certified", "k8sConformanceUrl"


def _entry(folder, demand, entry):
    status = entry["status"]
    if demand["level"] == "SHOULD" and not status and not entry["evidence"]:
        return
    excused = status == "N/A" and demand["id"] == "cluster_autoscaling"
    if demand["level"] == "MUST" and status != "Implemented" and not excused:
        yield "must"
    elif status not in STATUSES:
        yield "status"
    if status == "N/A" and not entry["notes"]:
        yield "notes"
    for link in entry["evidence"]:
        if not link.startswith(("http://", "https://")):
            yield from _file(folder, link, entry)


def _file(folder, link, entry):
    name, _, fragment = link.removeprefix("file://").partition("#")
    file = (folder / name).resolve()
    if not file.exists() or not file.is_relative_to(folder.resolve()):
        yield "path"
    elif file.name == "junit.xml":
        cases = list(ElementTree.parse(file).iter("testcase"))
        if not cases or any(child.tag in ("failure", "error") for case in cases for child in case):
            yield "results"
        passed = {case.get("name"): case.find("skipped") is None for case in cases}
        if wanted := fragment or UPSTREAM.get(entry["id"]):
            own = [ok for test, ok in passed.items() if test == wanted or test.startswith(f"{wanted}/")]
            if not own or (entry["status"] == "Implemented" and not any(own)):
                yield "test"
