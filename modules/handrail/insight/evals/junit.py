"""The results as JUnit XML, with a test case for each trial."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from handrail.base.text import one_line
from handrail.insight.evals.results import Results

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(results: Results) -> str:
    name, trials = results.workflow + ".plain" * (results.mode == "plain"), results.trials
    totals = {
        "name": name,
        "tests": str(len(trials)),
        "failures": str(sum(not (it.passed or it.error) for it in trials)),
        "errors": str(sum(bool(it.error) for it in trials)),
        "time": f"{results.seconds:.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    properties = SubElement(suite, "properties")
    figures = {"model": results.model, "pass_rate": results.overall.rate, "cost": results.usage.cost}
    for key, value in (figures | {f"pass^{k}": chance for k, chance in results.overall.pass_k.items()}).items():
        if value is not None:
            SubElement(properties, "property", name=key, value=str(value))
    for trial in trials:
        title = f"{trial.case}[{trial.number}]" if results.repeat > 1 else trial.case
        case = SubElement(suite, "testcase", classname=name, name=title, time=f"{trial.seconds:.3f}")
        if reasons := [*filter(None, [trial.error]), *trial.faults]:
            fault = SubElement(case, "error" if trial.error else "failure", message=one_line(reasons[0], 200))
            fault.text = "\n".join(reasons)
    indent(root)
    text = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
