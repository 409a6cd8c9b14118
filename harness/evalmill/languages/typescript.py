"""TypeScript: a warm tsc, then as JavaScript."""

from dataclasses import replace

from evalmill.languages import javascript
from evalmill.languages.built import BuiltLanguage, Program, Source

TOOLCHAIN = replace(
    javascript.TOOLCHAIN,
    conda=(*javascript.TOOLCHAIN.conda, "typescript ==5.9.3"),
    build='exec node --max-old-space-size=1024 "$TOOLCHAIN/compiler.js"',
    warm=True,
    interpreted=False,
)


def lay_out(program: Program) -> Source:
    if program.script:
        source = javascript.lay_out(program, "solution.ts")
        # Without Node's declarations, a check of types would fail right programs.
        return replace(source, files={**source.files, "unchecked": ""})
    tests = program.tests or "declare var require: any;"
    return javascript.lay_out(replace(program, tests=tests), "solution.ts")


GRAMMAR = replace(
    javascript.GRAMMAR,
    package="tree_sitter_typescript:language_typescript",
    labels=("typescript", "ts", "tsx"),
    # The browser's declarations have a `crypto` too.
    reserved=(*javascript.GRAMMAR.reserved, "crypto"),
)

LANGUAGE = replace(
    javascript.LANGUAGE,
    title="TypeScript",
    grammar=GRAMMAR,
    toolchain=TOOLCHAIN,
    lay_out=lay_out,
    probe='const word: string = "ok";\nconsole.log(word);\n',
    error=BuiltLanguage.error,
    # Its lines are those of the JavaScript that was made from it.
    noise=rf"{javascript.LANGUAGE.noise}|^ +at .*",
)
