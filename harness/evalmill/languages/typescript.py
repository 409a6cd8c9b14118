"""TypeScript: a warm tsc, then as JavaScript."""

from dataclasses import replace

from evalmill.languages import javascript
from evalmill.languages.built import BuiltLanguage, Program, Source
from evalmill.languages.trees.grammars import TYPESCRIPT as GRAMMAR

TOOLCHAIN = replace(
    javascript.TOOLCHAIN,
    conda=(*javascript.TOOLCHAIN.conda, "typescript ==5.9.3"),
    build='exec node --max-old-space-size=1024 "$TOOLCHAIN/compiler.js"',
    warm=True,
    interpreted=False,
)

# In place of Node's own declarations: a script has to read its input.
_NODE = """
declare var require: any, process: any, module: any, exports: any, global: any, Buffer: any;
declare var __dirname: string, __filename: string;
declare type Buffer = any;
declare module "*";
"""


def lay_out(program: Program) -> Source:
    source = javascript.lay_out(program, "solution.ts")
    return replace(source, files={**source.files, "node.d.ts": _NODE}) if program.script else source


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
