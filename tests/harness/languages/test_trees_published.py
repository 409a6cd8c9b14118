"""Published right programs, written as replies of many forms, come back whole and parse."""

import gzip
import json
import re
from dataclasses import dataclass

import pytest

from evalmill.languages.trees import find_function, grammars
from evalmill.languages.trees.parsing import parse
from tests.support.needs import shared_file

GRAMMARS = {
    "cpp": grammars.CPP,
    "java": grammars.JAVA,
    "js": grammars.JAVASCRIPT,
    "ts": grammars.TYPESCRIPT,
    "rust": grammars.RUST,
    "go": grammars.GO,
    "sh": grammars.BASH,
}
DEMOS = {
    "cpp": "int main() {\n    DEMO(NAME());\n}",
    "java": "public class Main {\n    public static void main(String[] a) { DEMO(NAME()); }\n}",
    "js": "const shown = NAME(DEMO);\nconsole.log(shown);\nmodule.exports = { NAME };",
    "ts": "console.log(NAME(DEMO));\nexport { NAME };",
    "rust": "fn main() {\n    DEMO(NAME());\n}\n#[cfg(test)]\nmod tests { fn DEMO() {} }",
    "go": "func main() {\n    fmt.Println(NAME(DEMO))\n}",
    "sh": 'shown=$(NAME DEMO)\necho "$shown"\nNAME DEMO',
}


@dataclass
class Solved:
    name: str
    prompt: str
    entry: str
    rest: str


def rows(name):
    with gzip.open(shared_file(f"data/{name}.jsonl.gz")) as file:
        return [json.loads(line) for line in file]


def entry_of(prompt):
    return re.findall(r"(\w+) ?\(", prompt.rstrip().splitlines()[-1])[0]


def solved(language):
    if language not in ("ts", "sh"):
        for row in rows(f"humanevalpack/{language}"):
            entry = row["entry_point"]
            yield Solved(row["task_id"], row["prompt"], entry, row["canonical_solution"])
    if language == "rust":
        for row in rows("multipl-e/gpt-4.rs.results"):
            if row["is_solved"] and row["solution"].startswith(row["prompt"]):
                rest = row["solution"].removeprefix(row["prompt"])
                # Some were stored without their last brace, and some were cut off.
                rest += "\n}" * (rest.count("{") == rest.count("}"))
                if not parse(grammars.RUST, (row["prompt"] + rest).encode()).root.has_error:
                    yield Solved(row["name"], row["prompt"], row["entry_point"], rest)
    for row in rows("multipl-e/qwen2.5-coder-7b-base.results"):
        if row["language"] == language and row["passed"]:
            head = re.search(r"^ *(?![/# ]).*\) ?(?::.*)?\{\n(?=\n)", row["generation"], re.M)
            if head:
                prompt, rest = row["generation"][: head.end()], row["generation"][head.end() :]
                rest += {"cpp": "\n}", "sh": "\n}", "java": "\n    }\n}"}.get(language, "")
                yield Solved(row["name"], prompt, entry_of(prompt), rest)


def forms(language, case):
    whole = (case.prompt + case.rest).rstrip()
    demo = DEMOS[language].replace("NAME", case.entry)
    unclosed = re.sub(r"\};?\s*\Z", "", case.rest)
    fenced = f"```{language}\n{{}}\n```\n".format
    yield "whole", fenced(whole), False
    yield "demo", f"Here's the code:\n{fenced(whole + chr(10) + demo)}It works.", False
    yield "usage", f"{fenced(whole)}Use it so:\n{fenced(demo)}```\n[1, 2]\n```", False
    yield "unfenced", f"Sure! Here's the code:\n\n{whole}\n\nThat's all it takes.", False
    yield "stub", f"{fenced(whole)}You gave:\n{fenced(case.prompt)}", False
    yield "extra brace", fenced(whole + "\n}"), False
    yield "missing brace", fenced(case.prompt + unclosed), False
    yield "windows", "\ufeff" + fenced(whole).replace("\n", "\r\n") + "é\ud800<|im_end|>x", False
    yield "body", fenced(case.rest), False
    yield "open body", unclosed, False
    yield "completion", case.rest, True
    yield "open completion", unclosed, True
    yield "run on", f"{case.rest}\n\n{demo}\n{demo[:24]}", True
    yield "starts over", whole, True


def squeezed(text):
    return re.sub(r"//.*|(?<!\S)# .*|[\s{};]", "", text)


def faults(language, step):
    grammar = GRAMMARS[language]
    for case in list(solved(language))[::step]:
        parses = not parse(grammar, (case.prompt + case.rest).encode()).root.has_error
        # What follows the function may be a helper that nothing uses.
        lines = re.split(r"\n(?: {2}| {4})?\};?\s*\n", case.rest + "\n")[0].splitlines()
        for form, reply, continues in forms(language, case):
            code = find_function(grammar, reply, case.prompt, case.entry, continues)
            kept = squeezed(code)
            if not all(squeezed(line) in kept for line in lines):
                yield case.name, form, "lost", code
            elif "DEMO" in code or re.search(r"\bmain\(", code):
                yield case.name, form, "demo", code
            elif parses and parse(grammar, code.encode()).root.has_error:
                yield case.name, form, "broken", code


@pytest.mark.slow
@pytest.mark.parametrize("language", GRAMMARS)
def test_right_programs_survive_every_form_of_reply(language):
    assert [fault[:3] for fault in faults(language, step=5)] == []
