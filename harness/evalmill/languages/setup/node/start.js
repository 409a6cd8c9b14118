// Node starts from a snapshot of this, since loading `assert` takes half of a small program's time.
const assert = require("node:assert");
assert.deepEqual([{}], [{}]);

require("node:v8").startupSnapshot.setDeserializeMainFunction(() => {
  if (process.env.SUITE) {
    // Tests that use console.assert would otherwise only print that they failed.
    const value = (holds, ...words) => assert.ok(holds, words.join(" ") || "console.assert failed");
    Object.defineProperty(console, "assert", { value, writable: false, configurable: false });
    Object.freeze(assert);
  }
  require("node:module").runMain(process.argv[1]);
});
