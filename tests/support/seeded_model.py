"""A script whose right and wrong answers follow from the request's seed, and what a sweep left."""

from evalmill.benchmarks import load_benchmark
from evalmill.sweepfile import SweepReader


def seeded_script(problems=None):
    """Right for an odd seed. Each reply names its seed, so no two are alike."""
    problems = problems or load_benchmark("starter").problems
    longest_first = sorted(problems, key=lambda problem: -len(problem.prompt))

    def script(request):
        problem = next(each for each in longest_first if each.prompt.strip() in request.prompt)
        wrong = f"def {problem.entry_point}(*given):\n    raise ValueError({request.seed})\n"
        code = problem.reference if request.seed % 2 else wrong
        return f"```python\n{code}\n```\nSeed {request.seed}."

    return script


def sweep_toml(folder, url, *, name="sweep", samples=2, top="", model="", harness="", more=""):
    path = folder / f"{name}.toml"
    benchmark = "" if "benchmark" in top else 'benchmark = "starter"'
    server = f'url = "{url}"' if "://" in url else f'endpoint = "{url}"'
    path.write_text(
        f'{benchmark}\nsamples = {samples}\n{top}\n[model]\nname = "scripted"\n{server}\n{model}\n'
        f"[harness]\n{harness}\n{more}\n"
    )
    return path


def outcomes(path):
    """All of each finished run that must not depend on what went wrong on the way."""
    with SweepReader(path) as reader:
        return {
            (cell.label, run.problem, run.sample): (
                run.chosen,
                run.degraded,
                run.stop_reason,
                [step.node for step in run.path],
                [(a.prompt, a.reply.text, a.verdict, a.grade, a.usage) for a in run.attempts],
            )
            for cell in reader.cells()
            for run in reader.runs(cell)
        }


def attempts_in(found):
    return sum(len(outcome[-1]) for outcome in found.values())
