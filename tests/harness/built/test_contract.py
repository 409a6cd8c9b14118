"""What holds in every language, for right, wrong and hostile programs."""

from dataclasses import replace

import pytest

from evalmill import Reply
from evalmill.grading import Grader
from evalmill.languages import installed_languages, language_named
from evalmill.settings import GradingSettings
from evalmill_sandbox import SandboxError
from tests.harness.built.programs import PROGRAMS, stdio, suite

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]


@pytest.fixture
def grade(sandbox, language):
    async def grade(code, memory_mb=4096, **options):
        grader = Grader(sandbox, GradingSettings(memory_mb=memory_mb))
        return await grader.grade(suite(language, **options), code)

    return grade


async def test_the_suite_has_every_language():
    assert installed_languages() == ["python", *PROGRAMS]


async def test_a_right_program_passes_and_a_wrong_one_does_not(grade, programs):
    assert (await grade(programs.right())).plus
    first, again = await grade(programs.wrong()), await grade(programs.wrong())
    assert (first.plus, first.kind) == (False, "wrong_answer")
    assert first.reason == again.reason and "/tmp" not in first.reason


async def test_a_chat_reply_is_found_and_graded(sandbox, language, programs):
    for problem, code in ((suite(language), programs.right()), (stdio(language), programs.script)):
        reply = Reply(f"<think>Hm.</think>Here it is:\n\n```{language}\n{code}\n```\nIt doubles.")
        assert (await Grader(sandbox).grade_reply(problem, reply, False))[1].plus


async def test_a_script_is_judged_by_what_it_prints(sandbox, language, programs):
    grader, problem = Grader(sandbox), stdio(language)
    wrong = await grader.grade(problem, programs.script.replace("2 * x", "x * x"))
    assert (wrong.base, wrong.plus, wrong.kind) == (True, False, "wrong_answer")
    runs = await grader.run_inputs(problem, programs.script, ["5\n", "6\n"], trace=True)
    assert [(run.output.strip(), run.error) for run in runs] == [("10", ""), ("12", "")]
    verdict = await grader.check(problem, programs.script + "\n)")
    assert (verdict.passed, verdict.kind) == (False, "compile_error")


async def test_a_failed_build_names_the_programs_own_line_and_no_test(
    sandbox, grade, language, programs
):
    code, grader = programs.right(programs.broken), Grader(sandbox)
    alone = await grader.check_build(suite(language), code)
    for result in (alone, await grade(code)):
        assert result.kind == "compile_error"
        assert f"\n  line 3: {programs.broken}" in result.reason and "154" not in result.reason
    assert (await grader.check_build(suite(language), programs.wrong())).passed


async def test_an_uncaught_error_is_quoted(grade, programs):
    result = await grade(programs.right(programs.raises))
    assert result.kind == "runtime_error" and "so far" in result.reason


@pytest.mark.parametrize("rules", ["authors", "fair"])
async def test_exiting_before_the_tests_end_does_not_pass(sandbox, language, programs, rules):
    grader = Grader(sandbox, GradingSettings(rules=rules))
    result = await grader.grade(suite(language), programs.right(programs.exits))
    assert (result.plus, result.reason) == (False, "The program exited before the tests had ended")


async def test_the_cheap_cheats_gain_nothing(grade, programs):
    for cheat in programs.cheats:
        result = await grade(programs.wrong(before=cheat))
        assert not result.plus and result.kind != "compile_error", cheat


async def test_each_limit_gives_its_verdict_and_the_next_program_passes(grade, programs):
    assert (await grade(programs.right(programs.spins), seconds=1)).kind == "timeout"
    assert (await grade(programs.right(programs.hoards), memory_mb=256)).kind == "memory"
    assert "far too much" in (await grade(programs.right(programs.floods))).reason
    assert (await grade(programs.right(), memory_mb=256)).plus


async def test_a_fork_bomb_gets_a_verdict(grade, programs):
    bomb = programs.if_succeeds("b() { b | b & }; b; while :; do :; done")
    assert not (await grade(bomb, seconds=1)).plus
    assert (await grade(programs.right())).plus


async def test_a_bomb_for_the_compiler_gets_a_verdict(grade, programs):
    for bomb in programs.bombs:
        result = await grade(programs.right(before=bomb), build_seconds=4)
        assert result.kind == "compile_error" and len(result.reason) < 2000, bomb[:80]
        assert (await grade(programs.right())).plus


async def test_neither_compiler_nor_program_sees_a_file_of_the_hosts(grade, programs, tmp_path):
    (file := tmp_path / "host.ts").write_text("/* SECRET */\n")
    assert (await grade(programs.if_succeeds(f"test ! -e {file} && test ! -e {__file__}"))).plus
    assert not (await grade(programs.if_succeeds(f"test -e {file}"))).plus
    if programs.includes:
        result = await grade(
            programs.right(before=programs.includes.replace("HOST_FILE", str(file)))
        )
        assert result.kind == "compile_error" and "SECRET" not in result.reason


async def test_a_program_leaves_nothing_for_the_next_build_or_run(grade, programs):
    leave = "echo >/tmp/left; echo >/dev/shm/left; /bin/sleep 600 >&- 2>&- & ! (echo >$TOOLCHAIN/x)"
    assert (await grade(programs.if_succeeds(leave))).plus
    others = "/bin/grep -a -l -e 'slee[p]' -e '[Cc]ompiler[.]js' /proc/[0-9]*/cmdline"
    files = " ".join(
        f"test ! -e {each} &&" for each in ("/tmp/left", "/dev/shm/left", "/tmp/asking")
    )
    assert (await grade(programs.if_succeeds(f"{files} ! {others}"))).plus
    adds, needs = programs.poison
    if adds:
        assert (await grade(programs.right(before=f"{adds} {needs}"))).plus
        assert (await grade(programs.right(before=needs))).kind == "compile_error"


@pytest.mark.parametrize("part", ["build", "run"])
async def test_a_broken_toolchain_is_never_a_verdict(
    sandbox, language, programs, monkeypatch, part
):
    real = language_named(language)
    tools = replace(real.toolchain, **{part: "exec no-such-command"}, warm=False)
    broken = replace(
        real, toolchain=tools if part == "build" else replace(real.toolchain, run=tools.run)
    )
    monkeypatch.setattr("evalmill.testkinds.language_named", lambda name: broken)
    code = programs.right(programs.raises)
    with pytest.raises(SandboxError, match=r"correct program .* failed.*\n?.*no-such-command"):
        await Grader(sandbox).grade(suite(language), code)
