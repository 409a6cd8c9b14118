"""Replies whose verdict depends on the finder and the toolchain together."""

import json
from dataclasses import replace

import pytest

from evalmill import Reply
from evalmill.benchmarks.shapes.suites import suite_text
from evalmill.grading import Grader
from evalmill_sandbox import open_sandbox
from tests.harness.built.programs import PROGRAMS, stdio, suite
from tests.support.needs import need_program

pytestmark = pytest.mark.slow

SAME = "bool issame(long a, long b) { return a == b; }\n"
CRYPTO = "crypto.createHash('md5');"


async def kinds(problem, reply):
    """That of its grade, and that of its build alone."""
    need_program("bwrap")
    async with open_sandbox("local", slots=1, environment=problem.language) as sandbox:
        grader = Grader(sandbox)
        code, grade = await grader.grade_reply(problem, Reply(reply), False)
        return grade.kind, (await grader.check_build(problem, code)).kind


def fenced(language, code):
    return f"```{language}\n{code}\n```"


@pytest.mark.parametrize(
    ("language", "before", "body"),
    [
        ("go", "func assert(holds bool) {};", "assert(true)"),
        ("javascript", "import crypto from 'crypto';", CRYPTO),
        ("javascript", "import { createHash as hash } from 'node:crypto';", "hash('md5');"),
        ("typescript", "\nimport * as crypto from 'crypto';", CRYPTO),
        ("typescript", "\nconst crypto = require('crypto');", CRYPTO),
        ("typescript", "", f"const crypto = require('crypto'); {CRYPTO}"),
    ],
)
async def test_a_name_or_an_import_does_not_clash_with_the_tests(language, before, body):
    reply = fenced(language, PROGRAMS[language].right(body, before))
    assert await kinds(suite(language), reply) == ("passed", "passed")


async def test_a_reply_may_repeat_the_tests_helper():
    tests = f"{SAME}int main() {{ assert(issame(twice(3), 6)); }}"
    problem = replace(suite("cpp"), plus_inputs=suite_text("program", tests))
    assert await kinds(problem, fenced("cpp", PROGRAMS["cpp"].right() + tests)) == ("passed",) * 2


async def test_a_java_method_may_declare_what_it_throws():
    code = PROGRAMS["java"].right().replace("(long x)", "(long x) throws Exception")
    assert await kinds(suite("java"), fenced("java", code)) == ("passed", "passed")


async def test_a_wrong_go_program_that_prints_is_a_wrong_answer():
    code = PROGRAMS["go"].wrong('os.Stdout.WriteString("a\\nb")')
    assert await kinds(suite("go"), fenced("go", code)) == ("wrong_answer", "passed")


async def test_a_linkers_complaint_is_the_programs_whatever_it_names():
    code = PROGRAMS["cpp"].right("Killed(x);", "long Killed(long);")
    assert await kinds(suite("cpp"), fenced("cpp", code)) == ("compile_error",) * 2


async def test_a_typescript_script_needs_no_declarations_and_may_be_followed_by_its_command():
    code = (
        '/// <reference types="node" />\nimport * as fs from "fs";\nconst enum Factor { Two = 2 }\n'
        f"const [x] = fs.readFileSync(0, 'utf8').split({json.dumps(chr(10))}).map(BigInt);\n"
        "console.log(String(x * 1n * BigInt(Factor.Two)));"
    )
    problem = replace(stdio("typescript"), options={"authors": {"last_fences": True}})
    reply = f"{fenced('typescript', code)}\nRun it:\n{fenced('bash', 'tsc a.ts && node a.js')}"
    assert await kinds(problem, reply) == ("passed", "passed")
