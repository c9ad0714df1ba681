"""`ask_user`."""

from pydantic import Field

from handrail.base.requests import Ask
from handrail.tools.tool import Arguments, CallContext, Tool, ToolError, ToolOutput


class QuestionArguments(Arguments):
    question: str = Field(min_length=1)
    options: list[str] | None = Field(None, description="Suggested answers")


class AskUser(Tool[QuestionArguments]):
    name = "ask_user"
    description = "Ask the user for a decision, or a fact that you can't find out yourself."
    guided_description = description
    arguments = QuestionArguments
    repeatable = True

    async def run(self, arguments: QuestionArguments, context: CallContext) -> ToolOutput:
        if context.ask is None:
            raise ToolError("not_permitted", "There is nobody to ask. Decide from what you have.")
        ask = Ask(kind="question", prompt=arguments.question, options=tuple(arguments.options or ()))
        answer = await context.ask("question", ask)
        return ToolOutput(
            answer.text or {True: "Yes.", False: "No.", None: "(The user gave no answer.)"}[answer.approve]
        )
