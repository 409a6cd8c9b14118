// A tsc that stays warm, and keeps the declarations of the standard library parsed.
const fs = require("node:fs");
const path = require("node:path");
const ts = require("./lib/node_modules/typescript");

// As `tsc --target esnext`.
const CHECKED = { target: ts.ScriptTarget.ESNext, types: [] };
const UNCHECKED = { ...CHECKED, module: ts.ModuleKind.CommonJS, esModuleInterop: true };
const LIBRARY = path.dirname(ts.getDefaultLibFilePath(CHECKED));
const FILE = "solution.ts";
const parsed = new Map();

function build(folder) {
  const text = fs.readFileSync(path.join(folder, FILE), "utf8");
  const write = (made) => fs.writeFileSync(path.join(folder, "out/solution.js"), made);
  const errors = (fs.existsSync(path.join(folder, "unchecked")) ? translate : compile)(text, write);
  return errors.slice(0, 20).map(describe).join("");
}

function translate(text, write) {
  const made = ts.transpileModule(text, { compilerOptions: UNCHECKED, fileName: FILE, reportDiagnostics: true });
  write(made.outputText);
  return made.diagnostics;
}

function compile(text, write) {
  const inLibrary = (name) => path.dirname(name) === LIBRARY && fs.existsSync(name);
  const program = ts.createProgram([FILE], CHECKED, {
    ...ts.createCompilerHost(CHECKED),
    fileExists: inLibrary,
    readFile: () => undefined,
    writeFile: (name, made) => write(made),
    getSourceFile(name, how) {
      if (name === FILE) return ts.createSourceFile(name, text, how);
      if (!parsed.has(name) && inLibrary(name)) {
        parsed.set(name, ts.createSourceFile(name, fs.readFileSync(name, "utf8"), how));
      }
      return parsed.get(name);
    },
  });
  const source = program.getSourceFile(FILE);
  const steps = [
    () => program.getSyntacticDiagnostics(source),
    () => [...program.getOptionsDiagnostics(), ...program.getSemanticDiagnostics(source)],
    () => program.emit(source).diagnostics,
  ];
  for (const step of steps) {
    const errors = step().filter((each) => each.category === ts.DiagnosticCategory.Error);
    if (errors.length) return errors;
  }
  return [];
}

function describe({ file, start, messageText }) {
  const place = file ? `${file.fileName}:${file.getLineAndCharacterOfPosition(start).line + 1}: ` : "";
  return `${place}error: ${ts.flattenDiagnosticMessageText(messageText, "\n").replace(/\s*\n\s*/g, " ")}\n`;
}

fs.writeSync(1, "ready\n");
for (const line = Buffer.alloc(4096); ; ) {
  const folder = line.toString("utf8", 0, fs.readSync(0, line)).trim();
  if (!folder) break;
  const errors = build(folder);
  fs.writeFileSync(path.join(folder, "errors"), errors);
  fs.writeSync(1, errors ? "1\n" : "0\n");
}
