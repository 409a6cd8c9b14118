"""Building a program in a language other than Python, and the job that runs it."""

import marshal
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from evalmill.hashing import content_hash
from evalmill.languages.built import BuiltLanguage, Program
from evalmill.testkinds import complaints, feedback
from evalmill.testkinds.complaints import COMPILE_ERROR
from evalmill.testkinds.feedback import Failure
from evalmill.testkinds.kind import GradingContext, collect
from evalmill.verdict import Verdict
from evalmill_sandbox import SandboxError
from evalmill_sandbox.job import Job, pack_arguments
from evalmill_sandbox.reading import Fault, Outcome, read_outcome, read_record
from evalmill_sandbox.runner.wire import FORMAT, NOTE_BYTES
from evalmill_sandbox.runner.witness import KILLED

# A compiler has limits of its own, so that a tight limit on programs fails no build.
_BUILD_SECONDS, _BUILD_MB, _START_SECONDS = 30.0, 2048, 30.0
_BUILT_MB = 64
# As the shell, g++ and rustc tell of a child's.
_WAS_KILLED = re.compile(r"^Killed$|Killed signal terminated|signal: 9 \(SIGKILL\)", re.MULTILINE)


@dataclass(frozen=True)
class Executable:
    """`files` came from a sandbox, and are opened only in one."""

    language: BuiltLanguage
    files: bytes
    variables: Mapping[str, str]

    def job(
        self, given: GradingContext, keep_going: bool, most_output: int, keep: int, **fields: Any
    ) -> Job:
        """`keep` is how much of the end of each output comes back."""
        options = {
            "files": self.files,
            "command": self.language.toolchain.run,
            "variables": {**self.variables, "MEMORY_MB": str(given.settings.memory_mb)},
            "most_output": most_output,
            "keep": keep,
        }
        room = keep + 2 * NOTE_BYTES
        return given.job(
            "",
            keep_going,
            driver="executable",
            tree=True,
            options=options,
            whole_bytes=room,
            spare_bytes=room * min(len(fields["inputs"]), 8)
            + 2 * NOTE_BYTES * len(fields["inputs"]),
            max_value_bytes=2 * room,
            **fields,
        )


def program_of(given: GradingContext, code: str, tests: str = "") -> Program:
    # No program can hold its own hash, nor know that of tests that it has not seen.
    mark = f"evalmill{content_hash(code, tests)[:20]}"
    return Program(code, given.problem.kind == "stdio", tests, mark, given.options, given.fair)


async def executable_of(
    given: GradingContext, language: BuiltLanguage, program: Program
) -> Executable | Failure:
    source = language.lay_out(program)
    if language.toolchain.interpreted:
        return Executable(language, _packed(source.files), source.variables)
    # A script is run again for each tier and each piece of its tests.
    key = content_hash(given.role, dict(source.files), dict(source.variables))
    if (built := given.builds.get(key)) is None:
        if isinstance(result := await _build(given, language, program), Failure):
            return result
        built = result
        if program.script:
            with suppress(ValueError):  # It is larger than the cache.
                given.builds[key] = built
    return Executable(language, built, source.variables)


async def check_build(given: GradingContext, language: BuiltLanguage, code: str) -> Verdict:
    if isinstance(result := await _build(given, language, program_of(given, code)), Failure):
        await vouch_for_toolchain(given, language)
        return Verdict(False, result.kind, result.reason)
    return Verdict(True)


async def confirmed(
    given: GradingContext, language: BuiltLanguage, program: Program, verdict: Verdict
) -> Verdict:
    """A failure stands only where a right program works, and may come of an error of syntax."""
    if verdict.passed:
        return verdict
    await vouch_for_toolchain(given, language)
    may_not_parse = language.toolchain.interpreted and verdict.kind == "runtime_error"
    if may_not_parse and isinstance(result := await _build(given, language, program), Failure):
        return Verdict(False, result.kind, result.reason)
    return verdict


async def vouch_for_toolchain(given: GradingContext, language: BuiltLanguage) -> None:
    """Raises `SandboxError` unless a right program builds and runs. It is tried once."""
    if (key := _works_key(given)) in given.builds:
        return
    probe = Program(language.probe, script=True)
    result = await executable_of(replace(given, builds={}), language, probe)
    if language.toolchain.interpreted and isinstance(
        checked := await _build(given, language, probe), Failure
    ):
        result = checked
    if isinstance(result, Executable):
        seconds = dict.fromkeys(("load_seconds", "call_seconds"), _BUILD_SECONDS)
        job = result.job(given, False, 1 << 20, 80, inputs=[pack_arguments([b""])], **seconds)
        records, ending = await collect(given.run, job)
        outcome = read_outcome(records[1]) if len(records) == 2 else None
        if not isinstance(outcome, Outcome):
            result = feedback.ended("It", ending, job.memory_mb)
        elif outcome.status or outcome.output.strip() != b"ok":
            result = complaints.of_run(language, "It", outcome, False)
        else:
            given.builds[key] = b""
            return
    raise SandboxError(
        f"A correct program in {language.title} failed in the environment "
        f"{given.problem.language!r}, so none can be graded. Free some memory, raise memory_mb "
        f"if it is low, or delete the environment to have it built again. {result.reason}"
    )


def _works_key(given: GradingContext) -> str:
    return f"works {given.settings.memory_mb}"


async def _build(
    given: GradingContext, language: BuiltLanguage, program: Program
) -> bytes | Failure:
    records, ending = await collect(given.run, _build_job(given, language, program))
    loading = read_record(records[0][:NOTE_BYTES]) if records else Fault("", ending.why)
    if isinstance(loading, Fault):
        said = feedback.printable(" ".join(loading.message.split()))
        raise SandboxError(f"The compiler of {language.title} did not start: {said}")
    if len(records) < 2:
        if ending.why == "died":
            raise SandboxError(KILLED)
        # A host that thrashes uses up the time too, so a right program must be tried anew.
        given.builds.pop(_works_key(given), None)
        return Failure(COMPILE_ERROR, feedback.ended("Compiling the program", ending, 1).reason)
    if isinstance(outcome := read_outcome(records[1]), Fault):
        if outcome.what != "too_large":
            raise SandboxError(f"A build broke off: {feedback.printable(outcome.message)}")
        return Failure(COMPILE_ERROR, f"The compiled program is larger than {_BUILT_MB} MB")
    if not outcome.status:
        return outcome.output
    said = outcome.output.decode(errors="replace")
    # No program runs beside a compiler, so one that was killed is the machine's doing.
    if _WAS_KILLED.search(said) and not any(n for n, _ in complaints.errors_in(language, said)):
        raise SandboxError(KILLED)
    return complaints.unbuilt(language, program.code, said)


def _build_job(given: GradingContext, language: BuiltLanguage, program: Program) -> Job:
    source, toolchain = language.lay_out(program), language.toolchain
    seconds, most = given.options.get("build_seconds", _BUILD_SECONDS), _BUILT_MB << 20
    options = {
        "files": _packed(source.files),
        "command": toolchain.build,
        # A warm compiler has those of the program that started it.
        "variables": {} if toolchain.warm else dict(source.variables),
        "warm": toolchain.warm,
        "most_output": most,
    }
    return Job(
        "",
        role=given.role,
        driver="compiler",
        tree=True,
        resident=toolchain.warm,
        options=options,
        inputs=[pack_arguments([])],
        memory_mb=_BUILD_MB,
        load_seconds=_START_SECONDS,
        call_seconds=seconds,
        total_seconds=_START_SECONDS + seconds,
        grace=1.0,
        whole_bytes=2 * most,
        spare_bytes=2 * most,
        max_value_bytes=2 * most,
    )


def _packed(files: Mapping[str, str]) -> bytes:
    data = {name: text.encode("utf-8", "surrogatepass") for name, text in files.items()}
    return marshal.dumps(data, FORMAT)
