"""What `check` and its parts cost, in seconds of CPU and in disk, beside one recorded run."""

from pathlib import Path

from harness import BUILD, COMMAND, OURS, Work, on_cpu, race, remove, report, run

RELAX = BUILD / "benchmarks/relax"


def cpu(*words: object) -> Work:
    return on_cpu(COMMAND, *words)


def size(path: Path) -> int:
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())


def check(scratch: Path) -> None:
    out, baseline = scratch / "out", scratch / "baseline"
    for sweeps in (1, 20):
        reference, port = f"{RELAX} {sweeps}", f"{RELAX} {sweeps} port"
        run(COMMAND, "baseline", "-o", baseline, "--overwrite", reference)
        contestants = {
            OURS: cpu("check", "-o", out, "--reference", baseline, "--port", port),
            "one recorded run": cpu("run", "-o", out, "--", *port.split()),
            "check with both programs": cpu(
                "check", "-o", out, "--reference", reference, "--port", port
            ),
        }
        seconds = race(contestants, 3, lambda: remove(out))
        report(
            f"check against a baseline, {sweeps} sweeps a stage",
            seconds,
            {"one recorded run": 1 / 3},
        )
    contestants["check with both programs"]()
    left = size(out) / size(out / "reference.trace")
    print(f"  it leaves {left:.2f}x the reference's trace; target 1.3x")


def alterations(scratch: Path) -> None:
    reference, out = scratch / "reference", scratch / "out"
    run(COMMAND, "run", "-o", reference, "--", RELAX)
    plain = ["run", "-o", out, "--level", "summary"]
    both = ["--jitter", "1", "--isolate", "--against", reference]
    seconds = race(
        {
            "nothing": cpu(*plain, "--", RELAX),
            "--jitter": cpu(*plain, "--jitter", "1", "--", RELAX),
            "--jitter and --isolate": cpu(*plain, *both, "--", RELAX),
        },
        5,
        lambda: remove(out),
    )
    print("\nSeconds of CPU for each GB of outputs; target 0.5 for each alteration")
    for name in list(seconds)[1:]:
        print(f"  {name:<36}{(seconds[name] - seconds['nothing']) / size(reference) * 1e9:9.2f}")
