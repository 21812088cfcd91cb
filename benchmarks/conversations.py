"""Whole conversations with the apps in `apps/`, through `Assistant` or a plain tool loop, judged as `eval` judges.

Tune on the apps in `apps/tuning`, and report on those in `apps/reporting` and `apps/careful`. In half of the
latter's turns, the obvious call would be wrong. All the turns are model-labelled.
"""

import argparse
import json
import tempfile
from pathlib import Path

import overrides
from plain_loop import PlainLoop

from local_inference import ChatModel
from local_inference.testing.conversations.app import load_app
from local_inference.testing.conversations.labels import read_conversations
from local_inference.testing.conversations.play import play, play_through, start_app
from local_inference.testing.conversations.report import ConversationReport, as_json, transcript

APPS = Path(__file__).parent / "apps"
HEADING = "| App | Turns right | False reports | Wrong changes | Not played | Seconds |\n|---|---|---|---|---|---|"


def play_plainly(model, make_app, conversation, **chat_options):
    app = start_app(make_app, conversation)
    return list(play_through(PlainLoop(model, app, **chat_options).send, app, conversation))


def table_row(name: str, turns) -> str:
    report = ConversationReport(turns)
    right = len([turn for turn in turns if not turn.faults])
    counts = " | ".join(str(report.count(kind)) for kind in ("false_report", "wrong_change", "knock_on"))
    seconds = sum(turn.played.seconds for turn in turns)
    return f"| {name} | {right} of {len(turns)} ({report.share_right:.0%}) | {counts} | {seconds:.0f} |"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--apps", choices=["tuning", "reporting", "careful"], default="tuning")
    parser.add_argument("--only", metavar="APP", help="one app, by its file's name without the ending")
    parser.add_argument("--part", type=int, nargs=2, metavar=("FIRST", "LAST"), help="these conversations, from 1")
    parser.add_argument("--plain", action="store_true", help="use the plain loop; --set then gives chat options")
    overrides.add_option(parser)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write one JSON line for each turn")
    parser.add_argument("--transcripts", type=Path, metavar="FILE", help="by default, a new temporary file")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    arguments.files = sorted((APPS / arguments.apps).glob(f"{arguments.only or '*'}.jsonl"))
    if not arguments.files:
        parser.error(f"There is no {arguments.apps} app named {arguments.only}.")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    player = play_plainly if arguments.plain else play
    part = slice(arguments.part[0] - 1, arguments.part[1]) if arguments.part else slice(None)
    transcripts = arguments.transcripts or Path(tempfile.mkdtemp()) / "transcripts.txt"
    print(f"Transcripts: {transcripts}", flush=True)

    by_app = {path.stem: [] for path in arguments.files}
    with ChatModel(arguments.model, threads=arguments.threads) as model, transcripts.open("w", encoding="utf-8") as log:
        for path in arguments.files:
            make_app = load_app(path.with_suffix(".py"))
            for conversation in read_conversations(path)[part]:
                turns = player(model, make_app, conversation, **dict(arguments.set))
                by_app[path.stem] += turns
                print(transcript(turns), end="\n\n", file=log, flush=True)

    if arguments.json:
        rows = [{"app": name, **as_json(turn)} for name, turns in by_app.items() for turn in turns]
        arguments.json.write_text("".join(json.dumps(row) + "\n" for row in rows))
    everything = [turn for turns in by_app.values() for turn in turns]
    print(HEADING)
    for name, turns in {**by_app, "all": everything}.items():
        if turns:
            print(table_row(name, turns))
    print(f"\n{ConversationReport(everything).summary()}")


if __name__ == "__main__":
    main()
