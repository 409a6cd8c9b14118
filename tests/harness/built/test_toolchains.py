"""What depends on how one toolchain works, and hosts that starve a build."""

import contextlib
from dataclasses import replace

import psutil
import pytest

from evalmill import InputError
from evalmill.benchmarks.shapes.suites import suite_text
from evalmill.grading import Grader
from evalmill.settings import GradingSettings
from evalmill_sandbox import SandboxError, open_sandbox, pool
from tests.harness.built.programs import PROGRAMS, stdio, suite
from tests.support.cluster import until
from tests.support.needs import need_program

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _local(monkeypatch):
    need_program("bwrap")
    monkeypatch.setattr(pool, "_PAUSES", ())
    monkeypatch.setattr(pool, "_REFUSED_SECONDS", (0, 0))


def compilers():
    found = []
    for each in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any(word.endswith(("compiler.js", "Compiler")) for word in each.cmdline()):
                found.append(each)
    return found


@pytest.mark.parametrize("language", ["java", "typescript"])
async def test_a_compiler_stays_warm_and_one_that_dies_is_replaced(language):
    programs = PROGRAMS[language]
    async with open_sandbox("local", slots=1, environment=language) as sandbox:
        grader, problem = Grader(sandbox), suite(language)
        assert (await grader.grade(problem, programs.right())).plus
        (first,) = compilers()
        assert not (await grader.grade(problem, programs.right(programs.broken))).plus
        assert compilers() == [first]
        first.kill()
        assert (await grader.grade(problem, programs.right("\n"))).plus
        (second,) = compilers()
        assert second != first
    assert not psutil.wait_procs([second], 10)[1]


@pytest.mark.parametrize("language", ["go", "java", "rust"])
async def test_a_build_that_is_refused_processes_is_an_error_and_is_not_cached(language, group):
    programs, problem = PROGRAMS[language], suite(language)
    group.limit_processes(2000)
    async with open_sandbox("local", slots=1, environment=language) as sandbox:
        grader = Grader(sandbox)
        # After this, a failure no longer has a correct program tried.
        assert not (await grader.grade(problem, programs.wrong())).plus
        for each in compilers():
            each.kill()
        until(lambda: not compilers(), "the compiler to end", 30)
        group.leave_processes(2)
        with pytest.raises(SandboxError, match="pids limit"):
            await grader.grade(problem, programs.right())
        group.limit_processes("max")
        assert (await grader.grade(problem, programs.right())).plus


async def test_a_build_that_is_killed_for_the_hosts_memory_is_an_error(group):
    hungry = PROGRAMS["cpp"].right(before='\n#include "/dev/zero"\n')
    group.limit_memory(400)
    async with open_sandbox("local", slots=1, environment="cpp") as sandbox:
        with pytest.raises(SandboxError, match="The host ran out of memory"):
            await Grader(sandbox).grade(suite("cpp"), hungry)


@pytest.mark.parametrize("language", ["cpp", "go", "java", "rust"])
async def test_tests_of_which_nothing_would_run_are_refused(language):
    problem = replace(suite(language), plus_inputs=suite_text("program", "// To do."))
    with pytest.raises(InputError, match="twice cannot run, since they lack a "):
        await graded(language, problem, PROGRAMS[language].wrong())


async def test_rusts_test_functions_all_run():
    tests = (
        "#[cfg(test)]\nmod tests {\n  use super::*;\n"
        "  #[test]\n  fn a() { assert!(twice(2) == 4); }\n"
        "  #[test]\n  // More.\n  fn b() { assert!(twice(3) == 6); }\n}\n"
    )
    problem, programs = (
        replace(suite("rust"), plus_inputs=suite_text("program", tests)),
        PROGRAMS["rust"],
    )
    assert (await graded("rust", problem, programs.right(before="fn main() {}"))).plus
    assert (await graded("rust", problem, programs.wrong())).kind == "wrong_answer"
    assert not (await graded("rust", problem, programs.right(programs.exits))).plus


async def test_a_go_program_may_import_what_only_its_tests_use():
    code = PROGRAMS["go"].right().replace('"os";', '"os"; "testing";')
    assert (await graded("go", suite("go"), code)).plus
    unused = await graded("go", suite("go"), code.replace("testing", "time"))
    assert '"time" imported and not used' in unused.reason


@pytest.mark.parametrize("language", PROGRAMS)
async def test_a_folder_works_wherever_it_is(language):
    async with open_sandbox("unsafe", slots=1, environment=language) as sandbox:
        grader = Grader(sandbox, GradingSettings())
        assert (await grader.grade(suite(language), PROGRAMS[language].right())).plus
    assert compilers() == []


async def graded(language, problem, code, **settings):
    async with open_sandbox("local", slots=1, environment=language) as sandbox:
        return await Grader(sandbox, GradingSettings(**settings)).grade(problem, code)


async def test_a_script_is_built_once_for_all_its_tests():
    async with open_sandbox("local", slots=1, environment="go") as sandbox:
        drivers, run = [], sandbox.run
        sandbox.run = lambda job, take: (drivers.append(job.driver), run(job, take))[1]
        assert (await Grader(sandbox).grade(stdio("go"), PROGRAMS["go"].script)).plus
    assert drivers == ["compiler", "executable", "executable"]


async def test_go_vet_fails_a_program_only_under_its_authors_rules():
    code = PROGRAMS["go"].right("_ = string(x)")
    result = await graded("go", suite("go"), code)
    assert result.kind == "compile_error" and "line 3: _ = string(x)" in result.reason
    assert (await graded("go", suite("go"), code, rules="fair")).plus


@pytest.mark.parametrize(
    ("language", "body", "dialect"),
    [
        ("bash", "echo 1 | bc >&2 || exit 1", "no-bc"),
        ("cpp", "auto [a, b] = std::pair(1, 2);", "c++11"),
        ("rust", "let _: i32 = x.try_into().unwrap(); md5::compute([1]);", "2015"),
    ],
)
async def test_a_dialect_lacks_what_its_authors_lack(language, body, dialect):
    code = PROGRAMS[language].right(body)
    assert (await graded(language, suite(language), code)).plus
    assert not (await graded(language, suite(language, dialect=dialect), code)).plus


async def test_console_assert_fails_a_suite_and_printing_a_silent_one():
    right = PROGRAMS["javascript"].right
    failed = await graded("javascript", suite("javascript"), right("console.assert(x < 9);"))
    assert failed.kind == "wrong_answer"
    assert (await graded("javascript", suite("javascript", silent=True), right())).plus
    for printing in ("console.log(x);", "console.error(x);"):
        assert (await graded("javascript", suite("javascript"), right(printing))).plus
        assert not (
            await graded("javascript", suite("javascript", silent=True), right(printing))
        ).plus


LINES = "createInterface({ input: process.stdin }).on('line', (x) => console.log(2 * Number(x)));"
DEEP = 500_000


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("javascript", f"require('readline').{LINES}"),
        ("javascript", f"import readline from 'node:readline';\nreadline.{LINES}"),
        ("javascript", "console.log(2 * require('fs').readFileSync('/dev/stdin', 'utf8'));"),
        (
            "javascript",
            "const down = (n) => n && down(n - 1) + 0;\n"
            f"console.log(down({DEEP}) + 2 * require('fs').readFileSync(0, 'utf8'));",
        ),
        ("typescript", f"import * as readline from 'readline';\nreadline.{LINES}"),
        (
            "typescript",
            f"declare const require: any;\nconst name = 1;\nrequire('readline').{LINES}",
        ),
        ("bash", "awk '{ print 2 * $1 }' /dev/stdin | sed s/x// | grep . | sort | xargs"),
        (
            "java",
            "package a.b;\nimport org.javatuples.Pair;\npublic class Solution {\n"
            "  static int down(int n) { return n == 0 ? 0 : down(n - 1); }\n"
            "  public static void main(String[] args) {\n"
            "    var x = Pair.with(new java.util.Scanner(System.in).nextInt(), 2);\n"
            f"    System.out.println(down({DEEP}) + x.getValue0() * x.getValue1());\n  }}\n}}",
        ),
        (
            "cpp",
            "#include <iostream>\n#include <thread>\n#include <boost/multiprecision/cpp_int.hpp>\n"
            "int main() { boost::multiprecision::cpp_int x; std::cin >> x;\n"
            "  for (int i = 0; i < 200; i++) std::cerr << std::string(100000, 'x');\n"
            "  std::thread([&] { std::cout << 2 * x; }).join(); }",
        ),
    ],
)
async def test_scripts_as_contestants_write_them_pass(language, code):
    result = await graded(language, stdio(language), code)
    assert result.plus, result.reason


async def test_humanevalpacks_header_is_that_of_the_dialect():
    code = 'long twice(long x) { static_assert(__cplusplus == YEAR, ""); return 2 * x; }'
    for dialect, year, header in (
        ("c++11", "201103", "boost::any"),
        ("c++17", "201703", "string_view"),
    ):
        problem = suite("cpp", prelude="#include <humanevalpack.h>", dialect=dialect)
        assert (await graded("cpp", problem, f"{header} a; {code.replace('YEAR', year)}")).plus
