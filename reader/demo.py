"""Ask the bundled model some questions. With no network for its token table, train a toy on the sample instead."""

import tempfile
import textwrap
from collections.abc import Sequence

from reader import Reader, train
from reader.errors import run_command
from reader.model.bundled import NoTable

APOLLO = (
    "Apollo 11 left Florida on 16 July 1969, on top of a Saturn V rocket. Four days later, Neil Armstrong and Buzz "
    "Aldrin landed in the Sea of Tranquility, while Michael Collins stayed in orbit. They collected 21.5 kilograms of "
    "rock and dust. After their return, the crew spent three weeks in quarantine, because doctors feared lunar germs."
)
ON_APOLLO = (
    "Where did they land?",
    "WHO STAYED IN ORBIT",
    "how much rock did they collect",
    "Why was the crew in quarantine?",
    "Who won the World Cup in 1966?",
)
# The questions are quoted from van Mens, Kuleshov and Westman. They asked them of a CNN report, which is retold here.
VOTE = (
    "CNN is keeping a whip count on the bill. So far, 19 House Republicans have said they will vote against it, and "
    "another seven are likely to oppose it. If no Democrat supports the bill, GOP leaders can afford to lose 21 "
    "members and still pass it. A senior aide to the House leadership said that the votes will be found, and that "
    "House Speaker Paul Ryan is 'full involved'. The aide called the bill a major promise to voters."
)
ON_VOTE = (
    "How many House Republicans have said they will vote against the bill?",
    "How many members gop leaders can afford to lose ?",
    "What GOP leaders can afford to lose and still pass the bill without any Democratic support?",
    "Who will vote against the bill?",
    "Who will oppose the bill?",
    "How many House Republicans are likely to oppose the bill?",
    "Which company was doing the whip count?",
    "Which company was doing the count?",
    "What GOP leaders can afford to lose?",
    "Who said that House Speaker Paul Ryan is 'full involved.'?",
    "Who said that Paul Ryan is 'full involved.'?",
    "What did the aide say?",
)
_LIGHTHOUSE = "The Kestrel Point lighthouse was built in 1874 by Marta Oyelaran. It stands 41 metres tall."


def _show(qa: Reader, title: str, context: str, questions: Sequence[str], may_decline: bool = False) -> None:
    print(f"\n{title}\n\n{textwrap.fill(context, 100)}\n")
    for question, found in zip(questions, qa(questions, context, handle_impossible_answer=may_decline), strict=True):
        answer = found["answer"] or "(the text does not say)"
        print(f"{question}\n    {answer}  [{found['score']:.2f}]")


def main() -> int:
    try:
        qa = Reader.from_pretrained()
    except NoTable:
        print("Hugging Face cannot be reached, and the bundled model needs it once. Training a toy on the sample.")
        with tempfile.TemporaryDirectory() as folder:
            if status := train.main(["--sample", "--out", folder]):
                return status
            _show(Reader.from_pretrained(folder), "The toy", _LIGHTHOUSE, ["Who built the Kestrel Point lighthouse?"])
        return 0
    _show(qa, "The paper's twelve questions", VOTE, ON_VOTE)
    _show(qa, "Questions as people type them", APOLLO, ON_APOLLO, may_decline=True)
    return 0


if __name__ == "__main__":
    run_command(main)
