"""Programs that build, and do nothing."""

_SCRIPTS = {
    "cpp": "int main() {}\n",
    "java": "public class Main {\n    public static void main(String[] args) {}\n}\n",
    "rust": "fn main() {}\n",
    "go": "package main\n\nfunc main() {}\n",
    "bash": ":\n",
}
# Where a type demands a result, the body fails if it is called.
_BODIES = {
    "cpp": "    return {};\n}\n",
    "java": "        throw new UnsupportedOperationException();\n    }\n}\n",
    "typescript": "    return undefined as any;\n}\n",
    "rust": "    unimplemented!()\n}\n",
    "go": '    panic("")\n}\n',
    "bash": "    :\n}\n",
}


def placeholder(language: str, start: str) -> str:
    """`start` ends inside a function, or is "" for a whole program."""
    if start:
        return f"{start}\n" + _BODIES.get(language, "}\n")
    return _SCRIPTS.get(language, ";\n")
