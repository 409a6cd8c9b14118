"""Grades programs with LiveCodeBench's or BigCodeBench's own code. Run it only in a jail.

    python peer_grader.py BENCHMARK PROBLEMS SAMPLES VERDICTS JOBS

The benchmark's repository must be on PYTHONPATH. Each is called as its own command calls it.
"""

import gzip
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def livecodebench(problems, samples, jobs):
    # Its module of problems imports `datasets` only to download, which would be charged to it.
    sys.modules["datasets"] = type(sys)("datasets")
    sys.modules["datasets"].load_dataset = None
    from lcb_runner.benchmarks.code_generation import CodeGenerationProblem
    from lcb_runner.evaluation import codegen_metrics

    def tests(row):
        known = {key: value for key, value in row.items() if not key.startswith("x_")}
        return CodeGenerationProblem(**known).get_evaluation_sample()

    rows = {row["question_id"]: row for row in problems}
    given = [tests(rows[sample["question_id"]]) for sample in samples]
    programs = [sample["code_list"] for sample in samples]
    _, results, _ = codegen_metrics(given, programs, [1], num_process_evaluate=jobs, timeout=6)
    for number, sample in enumerate(samples):
        (codes,) = results[number]
        passed = all(code > 0 for code in codes)
        yield sample["question_id"], "pass" if passed else "timeout" if -3 in codes else "fail"


def bigcodebench(problems, samples, jobs):
    from bigcodebench.eval import untrusted_check

    rows = {row["task_id"]: row for row in problems}
    with ProcessPoolExecutor(jobs) as pool:
        waiting = {}
        for sample in samples:
            row = rows[sample["task_id"]]
            code = f"{row['code_prompt']}\n    pass\n{sample['solution']}"
            # Its defaults, but 8 GiB of data for its 30, which would exhaust a small machine.
            arguments = (code, row["test"], row["entry_point"], 30 << 10, 8 << 10, 10, 1, 20)
            waiting[sample["task_id"]] = pool.submit(untrusted_check, *arguments)
        for task, future in waiting.items():
            status, details = future.result()
            yield task, "timeout" if "Timed out" in str(details) else status


if __name__ == "__main__":
    benchmark, problems, samples, verdicts, jobs = sys.argv[1:]
    grade = {"livecodebench": livecodebench, "bigcodebench": bigcodebench}[benchmark]
    with gzip.open(problems) as file:
        rows = list(map(json.loads, file))
    chosen = list(map(json.loads, Path(samples).read_text().splitlines()))
    Path(verdicts).write_text(json.dumps(dict(grade(rows, chosen, int(jobs)))))
