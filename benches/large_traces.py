"""Writes the example's traces with their steps repeated: large_traces.py FOLDER TIMES."""

import gzip
import json
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parent.parent / "scenarios" / "traces"

# Longer than the example's profile.
PERIOD_US = 60e6


def repeat(source: Path, target: Path, times: int) -> None:
    trace = json.loads(gzip.decompress(source.read_bytes()))
    events = [event for event in trace.pop("traceEvents") if event["ph"] == "X"]
    with target.open("w") as file:
        file.write(json.dumps(trace)[:-1] + ', "traceEvents": [')
        for turn in range(times):
            later = [{**event, "ts": event["ts"] + turn * PERIOD_US} for event in events]
            file.write(("," if turn else "") + json.dumps(later)[1:-1])
        file.write("]}")


def main() -> None:
    folder, times = Path(sys.argv[1]), int(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for source in sorted(EXAMPLE.iterdir()):
        repeat(source, folder / source.stem, times)


if __name__ == "__main__":
    main()
