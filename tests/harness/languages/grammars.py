"""The grammars of the built-in languages."""

from evalmill.languages import bash, cpp, go, java, javascript, rust, typescript

BASH, CPP, GO, JAVA = bash.GRAMMAR, cpp.GRAMMAR, go.GRAMMAR, java.GRAMMAR
JAVASCRIPT, RUST, TYPESCRIPT = javascript.GRAMMAR, rust.GRAMMAR, typescript.GRAMMAR
