import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from evalmill import Harness, InputError
from tests.support.agents import Says, is_good, paid


@pytest.fixture
def file(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "last"), [("degrades", "Fallback"), ("pipeline", "Review")])
def test_a_process_killed_after_any_node_resumes_with_no_repeated_call(tmp_path, kind, last):
    program = Path(__file__).with_name("killed_run.py")
    printed = subprocess.check_output([sys.executable, program, kind, tmp_path], text=True)
    *resumed, never_killed = map(json.loads, printed.splitlines())
    assert never_killed["path"][-1][1] == last
    # A Review that a person answered is replayed, and so is no point of its own.
    assert len(resumed) >= len(never_killed["path"])
    assert len(set(never_killed["calls"])) == len(never_killed["calls"]) >= 6
    assert resumed == [never_killed] * len(resumed)


async def test_a_finished_run_is_read_back_whole(file):
    first = await Harness(Says(paid("bäd \ud800\n"), paid("good")), is_good).run(
        "t", checkpoint=file
    )
    assert await Harness(pytest.fail, pytest.fail).run("t", checkpoint=file) == first


async def test_more_attempts_go_on_from_where_it_stopped(file):
    await Harness(Says("bad"), is_good, 2).run("t", checkpoint=file)
    agent = Says("good")
    result = await Harness(agent, is_good, 5).run("t", checkpoint=file)
    assert (len(result.attempts), len(agent.prompts), result.degraded) == (3, 1, False)


@pytest.mark.slow
async def test_a_line_torn_anywhere_costs_only_itself(file):
    await Harness(Says("bad", "good"), is_good).run("t", checkpoint=file)
    whole = file.read_bytes()
    for length in range(0, len(whole), 37):
        file.write_bytes(whole[:length])
        result = await Harness(Says("good"), is_good).run("t", checkpoint=file)
        kept = length >= whole.index(b"\n", whole.index(b"1/generate"))
        assert [each.output for each in result.attempts] == ["bad"] * kept + ["good"]
        assert all(map(json.loads, file.read_text().splitlines()))


async def test_a_copy_made_on_windows_resumes(file):
    first = await Harness(Says("good"), is_good).run("t", checkpoint=file)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert await Harness(pytest.fail, is_good).run("t", checkpoint=file) == first


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda text: text, {"seed": 1}, "another task or seed"),
        (lambda text: "my notes\n", {}, "not an evalmill checkpoint"),
        (lambda text: text.replace('"version": 1', '"version": 2'), {}, "Upgrade"),
        (lambda text: text.replace('{"entry"', "{entry", 1), {}, "Line 2 .* damaged"),
        (lambda text: text.replace('"seconds"', '"s"', 1), {}, "Line 2 .* damaged"),
    ],
)
async def test_the_wrong_file_is_refused_and_left_alone(file, spoil, options, message):
    await Harness(Says("good"), is_good).run("t", checkpoint=file)
    file.write_text(text := spoil(file.read_text()))
    with pytest.raises(InputError, match=message):
        await Harness(pytest.fail, is_good).run("t", checkpoint=file, **options)
    assert file.read_text() == text


async def test_two_runs_cannot_share_a_file(file):
    async def agent(prompt):
        with pytest.raises(InputError, match="in use"):
            await asyncio.create_task(Harness(pytest.fail, is_good).run("t", checkpoint=file))
        return "good"

    assert (await Harness(agent, is_good).run("t", checkpoint=file)).output == "good"
