"""A scripted model that plans and does `research-report` and `quick-answer` on the sample data.

    research = Research(rig, question="Did the email go out?")  # copies the sample, and becomes the model's script
    research.findings["feedback.md"].append(FALSE_EXCERPT)

Each reply follows from the request alone, so any number of runs, revisions and restarts can share one.
"""

import re
import shutil

from handrail.base.folders import asset_folder
from handrail_server.cli.commands.library import SENTENCE
from tests.support.engine import answers, stage_of
from tests.support.rig import report
from tests.support.scripted import call, calls, say

__all__ = ["FALSE_EXCERPT", "SENTENCE", "Research", "finding", "part_of"]


def finding(claim, source, excerpt, confidence=0.9):
    return {"claim": claim, "source": source, "excerpt": excerpt, "confidence": confidence}


FINDINGS = {
    "sales.csv": [
        finding("Revenue fell by 18% in week 42.", "sales.csv", "42,All,984,29520,-18%"),
        finding("华东 fell most, by 30%.", "sales.csv", "42,华东,350,10500,-30%"),
    ],
    "feedback.md": [
        finding("Paying by phone failed in 华东.", "feedback.md", "周二起手机付款一直失败，试了三次只好放弃。"),
        finding("Phones showed error 502.", "feedback.md", "Payment fails on my phone with error 502."),
    ],
    "competitors.md": [
        finding("Rival A cut prices by 20%.", "competitors.md", "Rival A cut green tea prices by 20% in the North"),
    ],
}
FALSE_EXCERPT = finding("The tea was stale.", "feedback.md", "The tea tasted stale and I want my money back.")
_SOURCE_OF = {
    "figures": "sales.csv",
    "voices": "feedback.md",
    "context": "competitors.md",
    "angle-1": "feedback.md",
    "angle-2": "competitors.md",
}
PLANS = [
    {
        "title": "Two angles, then a report",
        "reason": "The feedback and the competitor notes can be read side by side.",
        "workflow": "research-report",
        "angles": [
            {"name": "Feedback", "goal": "Find what customers complained of."},
            {"name": "Competitors", "goal": "Find what the rivals did."},
        ],
        "risks": ["A week is a short time to judge by."],
    },
    {"title": "A quick answer", "reason": "One reader, and no report.", "workflow": "quick-answer"},
]


def part_of(seen):
    """`planner`, `writer`, or what `stage_of` gives."""
    return "planner" if "propose_plans" in seen.tools else stage_of(seen) if seen.tools else "writer"


class Research:
    """`question` makes the analyst ask for a form. `false_citations` is how many drafts cite E99, which is nothing.

    `hooks[part]` is given the request and the step, and returns the step to take. It may block.
    """

    def __init__(self, rig, question="", false_citations=0):
        shutil.copytree(asset_folder("sample"), rig.workspace, dirs_exist_ok=True)
        self.question, self.false_citations = question, false_citations
        self.findings = {source: list(found) for source, found in FINDINGS.items()}
        self.hooks = {}
        self._model = rig.model
        rig.model.script = self

    def __call__(self, seen):
        part = part_of(seen)
        match part:
            case "planner":
                step = call("propose_plans", candidates=PLANS, recommended=1)
            case "analyse":
                step = answers(conclusions=["Failed payments weigh most [E1]."], question=self.question)
            case "writer":
                step = say(self._report(seen))
            case "agent":
                step = say("The report is ready.")
            case _:
                step = self._research(seen, _SOURCE_OF.get(part, "sales.csv"))
        return self.hooks[part](seen, step) if part in self.hooks else step

    def seen_by(self, part):
        return [seen for seen in self._model.requests if part_of(seen) == part]

    def _research(self, seen, source):
        if not any(message.calls for message in seen.messages):
            return calls(say(f"I will read {source}."), call("read_file", path=source))
        found = self.findings[source]
        output = {"findings": found, "assumptions": ["This week is week 42."], "gaps": []}
        return calls(say(f"I have read {source}."), report(found[0]["claim"], output=output))

    def _report(self, seen):
        """Cites each true finding that the writer was shown, by the id that stands before its claim."""
        cited = []
        for found in self.findings.values():
            for item in found:
                before, shown, _ = seen.text.partition(item["claim"])
                if shown and item != FALSE_EXCERPT:
                    cited.append((item["claim"].rstrip("."), item["source"], re.findall(r"\bE\d+", before)[-1]))
        rows = "\n".join(f"| {claim} [{id}] | {source} |" for claim, source, id in cited)
        false = " The weather was bad too [E99]." * (self.false_citations > 0)
        self.false_citations -= 1
        return (
            f"# Why sales fell\n\n## Summary\n\n{cited[0][0]} [{cited[0][2]}].{false}\n\n"
            f"## Findings\n\n| Finding | 来源 |\n|---|---|\n{rows}\n\n"
            "## Open questions\n\nThe sources don't show how much each cause weighs.\n\n"
            "## Next steps\n\n- Test paying by phone.\n- Decide whether to match the rival's price.\n"
        )
