"""The workflow's three steps. OPTIONS is JSON, with the keywords of `seqclock.predict`.

steps.py plan OPTIONS
steps.py examine OPTIONS KEY THREADS PICKLE
steps.py gather OPTIONS FOLDER
"""

import hashlib
import json
import pickle
import sys
from dataclasses import replace
from pathlib import Path

from seqclock import __version__
from seqclock.api.job import Job
from seqclock.api.sources import Source
from seqclock.errors import SeqclockError, describe
from seqclock.files import atomic_path


def keyed_sources(job: Job) -> dict[str, Source]:
    """A key stands for the file, its rows of the sheet, the settings and seqclock's version."""
    template = job.template
    files = {role: stamp(path) for role, path in template.files.items() if role != "sheet"}
    reference = job.options.reference and stamp(job.options.reference)
    settings = template.settings | {"threads": None}
    shared = repr((__version__, settings, files, reference, job.described))
    return {
        hashlib.sha256(f"{shared}{source}{stamp(source.path)}".encode()).hexdigest()[:16]: source
        for source in job.sources
    }


def stamp(path: Path) -> tuple[str, int, int] | None:
    return (str(path), path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None


def plan(job: Job) -> None:
    print(*keyed_sources(job))


def examine(job: Job, key: str, threads: str, output: str) -> None:
    source = keyed_sources(job).get(key)
    if source is None:
        raise SeqclockError("an input changed while the workflow ran; start it again")
    print(f"Reading {source.path}", file=sys.stderr)
    samples = job.examine(source, replace(job.options, threads=int(threads)))
    with atomic_path(Path(output)) as partial:
        partial.write_bytes(pickle.dumps(samples))


def gather(job: Job, folder: str) -> None:
    from seqclock.report.folder import write_run

    parts = (Path(folder, "examined", f"{key}.pickle") for key in keyed_sources(job))
    samples = [sample for part in parts for sample in pickle.loads(part.read_bytes())]
    write_run(job.conclude(samples), Path(folder))


def main(step: str, options: str, *arguments: str) -> None:
    steps = {"plan": plan, "examine": examine, "gather": gather}
    try:
        steps[step](Job.plan(**json.loads(options)), *arguments)
    except (SeqclockError, OSError) as error:
        sys.exit(f"seqclock: {describe(error)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
