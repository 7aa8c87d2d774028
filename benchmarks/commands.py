"""Start-up time, and how each command's time and peak memory grow with its input. Needs Linux."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from common import parser, print_table, timed


def run(*arguments: object, repeats: int = 1) -> tuple[float, float, str]:
    """Seconds, peak megabytes and standard error of a Python process."""

    def once() -> tuple[float, str]:
        command = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            errors = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(errors)
        return usage.ru_maxrss / 1000, errors

    (peak, errors), seconds = timed(once, repeats)
    return seconds, peak, errors


def main() -> None:
    lines = (parser(__doc__).parse_args().data / "english-sentences/train.txt").read_bytes().splitlines(True)
    with tempfile.TemporaryDirectory() as folder:
        model, text, rows = Path(folder, "model"), Path(folder, "text"), []

        def measure(name: str, size: str, *arguments: object, repeats: int = 1) -> None:
            seconds, peak, errors = run("-m", "bornlm", name, *arguments, repeats=repeats)
            epochs = [float(value) for value in re.findall(r"([\d.]+) s$", errors, re.MULTILINE)]
            note = f"{len(epochs)} epochs of {sum(epochs) / len(epochs):.2f} s" if epochs else ""
            rows.append([f"`{name}`", size, f"{seconds:.2f}", f"{peak:.0f}", note])

        text.write_bytes(b"".join(lines[:50]))
        run("-m", "bornlm", "train", text, "--unit", "char", "-o", model)  # compiles, if it must
        run("-m", "bornlm", "sample", model)
        for count in (50, len(lines) // 10, len(lines)):
            text.write_bytes(b"".join(lines[:count]))
            measure("train", f"{text.stat().st_size:,} characters", text, "--unit", "char", "-o", model)
        for name in ("score", "eval"):
            for part in (lines[:10], lines, lines * 10):
                with text.open("wb") as file:
                    file.writelines(part)
                measure(name, f"{text.stat().st_size:,} characters", model, text, repeats=5 if len(part) < 100 else 1)
        for n in (10, 100_000, 1_000_000):
            measure("sample", f"{n:,} sentences", model, "-n", n)
    seconds, peak, _ = run("-c", "import numba", repeats=5)
    rows.append(['`python -c "import numba"`', "", f"{seconds:.2f}", f"{peak:.0f}", ""])
    print_table(["Command", "Input", "Seconds", "Peak MB", ""], rows)


if __name__ == "__main__":
    main()
