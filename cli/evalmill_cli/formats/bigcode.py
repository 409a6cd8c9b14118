"""The generations of bigcode-evaluation-harness: a list for each problem, in order, with no ids."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from evalmill.benchmarks.catalogue import Catalogue
from evalmill.errors import InputError
from evalmill.files.json_records import brief
from evalmill.model.bodies import table
from evalmill.reply import Reply
from evalmill_cli.formats.answers import Answer, Answers, Task, is_body, printable
from evalmill_cli.formats.bigcode_languages import ids_by_prompt, task_in
from evalmill_cli.formats.documents import read_beside, read_document
from evalmill_cli.formats.opening import Opened

# It takes a name, and the options that the file implies.
Open = Callable[[str, Mapping[str, str]], Catalogue]

# The tasks whose numbers follow from their name, if the file is whole.
_NUMBERED = {
    "mbpp": range(11, 511),
    "apps-interview": range(3000),
    "apps-competition": range(3000, 4000),
    "apps-introductory": range(4000, 5000),
}
_TASK = re.compile(r"(?:^|[_.-])(mbpp(?:plus)?|apps-[a-z]+|humaneval)", re.I)
_BY_TASK = {"mbppplus": "mbpp+", "mbpp": "mbpp", "humaneval": "humaneval+"}
_MBPP_PROMPT = re.compile(r'"""\n.*\nassert ', re.S)
_DEFINED = re.compile(r"^def (\w+)", re.M)
_ASSERT = re.compile(r"^assert .*", re.M)
_CALLED = re.compile(r"\b(\w+) ?\(")
_GIVE_IDS = 'save it as JSONL, with a "task_id" and a "solution" on each line.'
_NEAR, _STRAY_SHARE = 5, 0.02
_FEW_GENERATIONS = 5
_FEW_CHARACTERS = 20_000


def read_answers(file: Opened, benchmarks: Sequence[str], open_benchmark: Open) -> Answers:
    lists = _lists(file)
    if named := task_in(file.path.name):
        own, options = named
        benchmark, ids = _placed(file, lists, benchmarks, [own], open_benchmark, options)
        answers = _answers(file, ids, lists, options["language"])
        return Answers(answers, Task(grade_with=benchmark, options=options), _model(file.path))
    task = "".join(_TASK.findall(file.path.name)[-1:]).lower()
    if len(lists) == len(numbers := _NUMBERED.get(task, ())):
        benchmark, ids = task.partition("-")[0], list(map(str, numbers))
    elif task.startswith("apps"):
        raise InputError(
            f"The {file.source} has no ids, and its {len(lists):,} problems are not the whole of "
            f"{task}. To give them, {_GIVE_IDS}"
        )
    else:
        guessed = [_BY_TASK[task]] if task in _BY_TASK else _by_content(lists)
        benchmark, ids = _placed(file, lists, benchmarks, guessed, open_benchmark, {})
    return Answers(_answers(file, ids, lists), Task(grade_with=benchmark), _model(file.path))


def _lists(file: Opened) -> list[list[str]]:
    """What was saved midway has nothing for the problems still to come."""
    lists: list[list[str]] = [[] if each is None else each for each in read_document(file)]
    for number, each in enumerate(lists, 1):
        if not isinstance(each, list) or not all(isinstance(code, str) for code in each):
            raise InputError(
                f"The {file.source}, list {number}: expected a list of programs, not {brief(each)}."
            )
    return lists


def _answers(
    file: Opened, ids: list[str], lists: list[list[str]], language: str = ""
) -> Iterator[Answer]:
    for number, (task_id, codes) in enumerate(zip(ids, lists, strict=True), 1):
        place = f"{file.source}, list {number}"
        for code in codes:
            given = (task_id, place, Reply(code), is_body(code))
            yield Answer(*given, extracted=True, language=language, has_prompt=True)


def _by_content(lists: list[list[str]]) -> list[str]:
    """Only first thoughts: `_placed` checks them."""
    if not _MBPP_PROMPT.match(next(filter(None, lists))[0][:_FEW_CHARACTERS]):
        return ["humaneval+", "mbpp+", "starter"]
    return ["mbpp" if len(lists) == len(_NUMBERED["mbpp"]) else "mbpp+"]


def _placed(
    file: Opened,
    lists: list[list[str]],
    named: Sequence[str],
    guessed: Sequence[str],
    open_benchmark: Open,
    options: Mapping[str, str],
) -> tuple[str, list[str]]:
    names = [_names(codes) for codes in lists]
    for benchmark in named or guessed:
        problems = [problem() for problem in open_benchmark(benchmark, options).problems.values()]
        if problems[0].language != "python":
            if ids := ids_by_prompt(lists, problems):
                return benchmark, ids
            continue
        told = _starts(names, [problem.entry_point for problem in problems])
        whole = len(problems) == len(lists)
        start = 0 if named and whole and all(not s or 0 in s for s in told) else _start(told)
        if start is not None and 0 <= start <= len(problems) - len(lists):
            return benchmark, [problem.task_id for problem in problems[start : start + len(lists)]]
    raise InputError(
        f"The {file.source} has no ids, and the functions that its programs name do not place it "
        f"in the order of {' or '.join(named or guessed)}. Name the benchmark that it was made "
        f"from with --benchmark, or {_GIVE_IDS}"
    )


def _names(codes: list[str]) -> set[str]:
    """A generation begins with its prompt, which defines the function or asserts on it."""
    text = "\n".join(code[:_FEW_CHARACTERS] for code in codes[:_FEW_GENERATIONS])
    asserts = "\n".join(_ASSERT.findall(text))
    return {*_DEFINED.findall(text), *_CALLED.findall(asserts)}


def _starts(names: list[set[str]], entry_points: list[str]) -> list[set[int]]:
    """For each list that names a function, where the file would start if that is a problem's."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(entry_points):
        places.setdefault(name, []).append(place)
    return [
        {place - number for name in some for place in places.get(name, ())}
        for number, some in enumerate(names)
        if some
    ]


def _start(told: list[set[int]]) -> int | None:
    """The `--limit_start` that most lists bear out, if there is just one."""
    votes = Counter(start for starts in told for start in starts)
    (start, most), (_, second), *_ = [*votes.most_common(2), (0, 0), (0, 0)]
    if most == second or most * 2 <= len(told):
        return None
    # A stray helper may have any problem's name. A neighbour's shows that a list is out of place.
    strays = [starts for starts in told if starts and start not in starts]
    shifted = any(abs(other - start) <= _NEAR for starts in strays for other in starts)
    return None if shifted or len(strays) > most * _STRAY_SHARE else start


def _model(path: Path) -> str:
    """The results beside it are overwritten by each run, so they must be of this file."""
    results = read_beside(path.with_name("evaluation_results.json"))
    return printable(table(results.get("config")).get("model")) if _is_of(path, results) else ""


def _is_of(path: Path, results: dict[str, object]) -> bool:
    config = table(results.get("config"))
    # A run that only grades has the default model in its settings.
    return not config.get("load_generations_path") and path.name in generations_of(results)


def generations_of(results: dict[str, object]) -> list[str]:
    """The names of the files that the run behind an evaluation_results.json saved or read."""
    config = table(results.get("config"))
    if loaded := printable(config.get("load_generations_path")):
        return [Path(loaded).name]
    stem = Path(printable(config.get("save_generations_path"))).stem
    return [f"{stem}_{task}.json" for task in results if task != "config"]
