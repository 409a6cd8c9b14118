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
        ("The same, with long streamed replies", "95% busy, worker under 1 GB", *_long(results)),
        ("The sweep file for long replies", "40% of the text", *_long_file(results)),
        ("Long replies that arrive together", "no lease lost, none asked twice", *_burst(results)),
        ("Redis's cost for an endpoint's limit", "linear in the workers", *_growth(results)),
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
    shown += [
        _table((f"Cost of `{name}`, over {results[name]['runs']:,} runs", ""), _load(results[name]))
        for name in ("long", "burst")
        if name in results
    ]
    if limits := _limits(results):
        head = ("Workers", "Requests a second", "Of the limit in use", "Script calls a second")
        head += ("µs a call", "Of a core: the scripts", "All of Redis", "The measure itself")
        shown.append(_table(head, map(_limit, limits)))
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


def _long(results: Results) -> tuple[str, bool | None]:
    if not (run := results.get("long")):
        return "not measured", None
    found = f"{run['share']:.1%} busy, over {run['runs']:,} runs; worker {run['worker_mb']:.0f} MB"
    return found, run["share"] >= 0.95 and run["worker_mb"] * 2**20 < 1e9


def _long_file(results: Results) -> tuple[str, bool | None]:
    if not (run := results.get("long")):
        return "not measured", None
    file, text = run["file_bytes"] / 1e6, run["text_bytes"] / 1e6
    return f"{file:.0f} MB for {text:.0f} MB: {file / text:.1%}", file / text <= 0.4


def _burst(results: Results) -> tuple[str, bool | None]:
    if not (run := results.get("burst")):
        return "not measured", None
    found = f"{run['runs']} recorded in {run['recorded_seconds']:.1f} s; "
    found += f"{run['redeliveries']:.0f} leases lost, {run['asked_twice']} asked twice"
    return found, run["redeliveries"] == run["asked_twice"] == 0


def _limits(results: Results) -> list[Result]:
    found = (each for name, each in results.items() if name.startswith("limit"))
    return sorted(found, key=lambda each: each["workers"])


def _growth(results: Results) -> tuple[str, bool | None]:
    """Not by the sum: with many workers the measure is short of CPU, and makes too few calls."""
    if len(limits := _limits(results)) < 2:
        return "not measured", None
    few, many = limits[0], limits[-1]
    workers = many["workers"] / few["workers"]
    cost = (many["redis_cpu"] / many["calls"]) / (few["redis_cpu"] / few["calls"])
    calls = (many["calls"] / many["seconds"]) / (few["calls"] / few["seconds"])
    found = f"with {workers:g}× the workers, a call costs {cost:.1f}× the CPU"
    return found, cost <= 2 and calls <= 2 * workers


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


def _load(run: Result) -> list[tuple[str, str]]:
    return [
        ("Seconds", f"{run['seconds']:.0f}"),
        *(
            (
                f"{name.capitalize()}: CPU, and peak memory",
                f"{run[f'{part}_cpu']:.1f} s, {run[f'{part}_mb']:.0f} MB",
            )
            for part, name in _PARTS.items()
        ),
        ("The scripted server's CPU", f"{run['server_cpu']:.1f} s"),
        ("Events streamed", f"{run['events']:,}"),
        ("Replies generated", f"{run['runs'] + run['asked_twice']:,}"),
        ("Runs finished, and passed", f"{run['runs']:,}, {run['passed']:,}"),
        ("Leases lost", f"{run['redeliveries']:,.0f}"),
    ]


def _limit(run: Result) -> tuple[str, ...]:
    rate = {name: value / run["seconds"] for name, value in run.items()}
    return (
        f"{run['workers']}",
        f"{rate['requests']:,.0f}",
        f"{run['used']:.1%}",
        f"{rate['calls']:,.0f}",
        f"{1e6 * run['script_cpu'] / run['calls']:.0f}",
        *(f"{rate[f'{part}_cpu']:.1%}" for part in ("script", "redis", "own")),
    )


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
