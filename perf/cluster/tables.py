"""The kept results, as Markdown."""

from collections.abc import Iterable

from perf.cluster.crowd import RUNS_A_SECOND

Result = dict[str, float]
Results = dict[str, Result]
_PARTS = {"scheduler": "scheduler", "worker": "worker", "redis": "Redis"}
_AT_ONCE_SECONDS, _IN_SECONDS = 2, 10


def tables(results: Results) -> str:
    rows = [
        ("256 slots, 5 s a reply, one worker", "95% busy", *_busy(results)),
        ("Against Inspect with its Docker sandbox", "10×", *_against(results, "inspect", 10)),
        ("Against Inspect with no containers", "", _against(results, "inspect-local", 10)[0], None),
        ("Against only Inspect's Compose commands", "", _against(results, "compose", 10)[0], None),
        ("Against EvalPlus, generating then grading", "4×", *_against(results, "evalplus", 4)),
        ("10,000 runs against 100,000", "time within 10%, memory 1.5×", *_scale(results)),
        ("A sweep of 1,000,000 runs", "answers at once, starts in seconds", *_million(results)),
    ]
    words = {True: ": met", False: ": missed", None: ""}
    main = [(title, found, target + words[met]) for title, target, found, met in rows]
    shown = [_table(("Measure", "Result", "Target"), main)]
    if run := results.get("large") or results.get("small"):
        shown.append(_table((f"Cost of one run, over {run['runs']:,}", ""), _costs(run)))
    if crowds := [each for name, each in results.items() if name.startswith("crowd")]:
        head = ("Stand-in workers", "Runs a second offered", "Recorded")
        head += ("Scheduler: of a core, MB", "Redis: of a core, MB", "The limiter's part")
        shown.append(_table(head, map(_crowd, sorted(crowds, key=lambda each: each["workers"]))))
    return "\n\n".join(shown)


def _table(head: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [head, ("---",) * len(head), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _busy(results: Results) -> tuple[str, bool | None]:
    if not (run := results.get("busy")):
        return "not measured", None
    return f"{run['share']:.1%} busy, over {run['runs']:,} runs", run["share"] >= 0.95


def _against(results: Results, rival: str, target: int) -> tuple[str, bool | None]:
    if not results.keys() >= {"ours", rival}:
        return "not measured", None
    ours, theirs = (results[side]["runs"] / results[side]["seconds"] for side in ("ours", rival))
    found = f"{ours:.1f} runs a second against {theirs:.2f}: {ours / theirs:.1f}×"
    if "passed" in results[rival]:
        found += f". Passed: {results['ours']['passed']} and {results[rival]['passed']}"
    return found, ours / theirs >= target


def _scale(results: Results) -> tuple[str, bool | None]:
    if not results.keys() >= {"small", "large"}:
        return "not measured", None
    small, large = results["small"], results["large"]
    times = [1000 * each["seconds"] / each["runs"] for each in (small, large)]
    memory = {name: (small[f"{part}_mb"], large[f"{part}_mb"]) for part, name in _PARTS.items()}
    found = f"{times[0]:.2f} and {times[1]:.2f} ms a run ({times[1] / times[0] - 1:+.1%}); "
    found += ", ".join(f"{k} {a:.0f} and {b:.0f} MB ({b / a:.2f}×)" for k, (a, b) in memory.items())
    steady = abs(times[1] / times[0] - 1) <= 0.1
    return found, steady and all(b / a <= 1.5 for a, b in memory.values())


def _million(results: Results) -> tuple[str, bool | None]:
    if not (run := results.get("million")):
        return "not measured", None
    found = (
        f"`submit` {run['submit_seconds']:.1f} s; `status` {run['status_seconds']:.1f} s "
        f"({1000 * run['api_seconds']:.0f} ms over HTTP); first request "
        f"{run['first_run_seconds']:.1f} s after `submit` began; scheduler "
        f"{run['scheduler_mb']:.0f} MB"
    )
    slowest = max(run["submit_seconds"], run["status_seconds"])
    return found, slowest <= _AT_ONCE_SECONDS and run["first_run_seconds"] <= _IN_SECONDS


def _costs(run: Result) -> list[tuple[str, str]]:
    each = {name: value / run["runs"] for name, value in run.items()}
    rest = each["machine_cpu"] - sum(each[f"{part}_cpu"] for part in (*_PARTS, "server"))
    return [
        *(
            (f"CPU: {name}", f"{1000 * each[f'{part}_cpu']:.2f} ms")
            for part, name in _PARTS.items()
        ),
        ("CPU: the scripted server", f"{1000 * each['server_cpu']:.2f} ms"),
        ("CPU: the sandboxes, and all else on the machine", f"{1000 * rest:.2f} ms"),
        ("Redis commands, with those inside scripts", f"{each['redis_commands']:.1f}"),
        ("Redis traffic, in and out", f"{each['redis_bytes'] / 1000:.1f} kB"),
        ("The sweep file grows by", f"{each['file_bytes'] / 1000:.1f} kB"),
        ("The scheduler writes to disk", f"{each['written_bytes'] / 1000:.0f} kB"),
    ]


def _crowd(run: Result) -> tuple[str, ...]:
    share = {name: value / run["seconds"] for name, value in run.items()}
    return (
        f"{run['workers']}",
        f"{run['workers'] * RUNS_A_SECOND:,.0f}",
        f"{share['runs']:,.0f}",
        *(
            f"{share[f'{part}_cpu']:.0%}, {run[f'{part}_mb']:.0f}"
            for part in ("scheduler", "redis")
        ),
        f"{share['limiter_cpu']:.0%}",
    )
