// A tsc that stays warm, and keeps the declarations of the standard library parsed.
const fs = require("node:fs");
const path = require("node:path");
const ts = require("./lib/node_modules/typescript");

// As `tsc --target esnext`. A script also gets the names of Node's, and may import its modules.
const SUITE = { target: ts.ScriptTarget.ESNext, types: [] };
const SCRIPT = {
  ...SUITE,
  module: ts.ModuleKind.CommonJS,
  moduleDetection: ts.ModuleDetectionKind.Force,
  esModuleInterop: true,
};
const LIBRARY = path.dirname(ts.getDefaultLibFilePath(SUITE));
const parsed = new Map();

function build(folder) {
  const names = fs.readdirSync(folder).filter((name) => name.endsWith(".ts"));
  const options = names.includes("node.d.ts") ? SCRIPT : SUITE;
  const parse = (name, how) => ts.createSourceFile(name, fs.readFileSync(path.resolve(folder, name), "utf8"), how);
  const inLibrary = (name) => path.dirname(name) === LIBRARY && fs.existsSync(name);
  const host = {
    ...ts.createCompilerHost(options),
    fileExists: inLibrary,
    readFile: () => undefined,
    writeFile: (name, text) => fs.writeFileSync(path.join(folder, "out", path.basename(name)), text),
    getSourceFile(name, how) {
      if (names.includes(name)) return parse(name, how);
      if (!parsed.has(name) && inLibrary(name)) parsed.set(name, parse(name, how));
      return parsed.get(name);
    },
  };
  const program = ts.createProgram(names, options, host);
  const source = program.getSourceFile("solution.ts");
  const steps = [
    () => program.getSyntacticDiagnostics(source),
    () => [...program.getOptionsDiagnostics(), ...program.getSemanticDiagnostics(source)],
    () => program.emit(source).diagnostics,
  ];
  for (const step of steps) {
    const errors = step().filter((each) => each.category === ts.DiagnosticCategory.Error);
    if (errors.length) return errors.slice(0, 20).map(describe).join("");
  }
  return "";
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
