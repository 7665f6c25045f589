"""Verdicts for other programs: JUnit for CI, and Prometheus' text format for monitoring."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

_NOT_XML = re.compile("[^\t\n -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_IN_A_LABEL = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_COUNTED = {"tests": ".", "failures": "failure", "errors": "error", "skipped": "skipped"}


@dataclass(frozen=True)
class TestCase:
    group: str
    name: str
    kind: str  # failure, error, skipped, or system-out for one that passed
    said: str


@dataclass(frozen=True)
class TestSuite:
    name: str
    cases: Sequence[TestCase]
    said: Sequence[str]


@dataclass(frozen=True)
class Gauge:
    name: str  # after `gpuperf_`
    meaning: str
    labels: Mapping[str, str]
    value: float


def junit(suites: Iterable[TestSuite]) -> str:
    root = ElementTree.Element("testsuites")
    for suite in suites:
        element = ElementTree.SubElement(root, "testsuite", name=suite.name)
        for case in suite.cases:
            added = ElementTree.SubElement(
                element, "testcase", classname=case.group, name=case.name
            )
            message = {} if case.kind == "system-out" else {"message": case.said}
            ElementTree.SubElement(added, case.kind, message).text = case.said
        for name, tag in _COUNTED.items():
            element.set(name, str(len(element.findall(f"testcase/{tag}"))))
        ElementTree.SubElement(element, "system-out").text = "\n".join(suite.said)
    ElementTree.indent(root)
    written = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, "unicode"))
    return written.encode("ascii", "xmlcharrefreplace").decode() + "\n"


def prometheus(gauges: Iterable[Gauge]) -> str:
    """The format wants all lines of one name together."""
    lines: dict[str, list[str]] = {}
    for gauge in gauges:
        name = f"gpuperf_{gauge.name}"
        labels = ",".join(
            '{}="{}"'.format(key, _NOT_XML.sub("\ufffd", value).translate(_IN_A_LABEL))
            for key, value in gauge.labels.items()
        )
        heading = [f"# HELP {name} {gauge.meaning}", f"# TYPE {name} gauge"]
        series = f"{name}{{{labels}}}" if labels else name
        lines.setdefault(name, heading).append(f"{series} {gauge.value:.12g}")
    return "".join(f"{line}\n" for own in lines.values() for line in own)
