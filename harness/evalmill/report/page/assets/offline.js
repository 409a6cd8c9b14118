// The report as a file, which holds its own figures and traces.

const parsed = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
const MOST_OPEN_PACKS = 16;
const openPacks = new Map();

function unpack(pack) {
  if (!openPacks.has(pack)) {
    const bytes = Uint8Array.from(atob(pack.textContent), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    if (openPacks.size >= MOST_OPEN_PACKS) openPacks.delete(openPacks.keys().next().value);
    openPacks.set(pack, new Response(stream).json());
  }
  return openPacks.get(pack);
}

async function loadRun(cell, row, sample) {
  await parsed;
  const damaged = new Error("If the file was cut short, copy it again.");
  for (const pack of document.querySelectorAll(`script[data-cell="${cell}"]`)) {
    if (row < Number(pack.dataset.first) || row > Number(pack.dataset.last)) continue;
    const runs = await Promise.resolve(pack).then(unpack).catch(() => Promise.reject(damaged));
    if (runs[`${row}-${sample}`]) return runs[`${row}-${sample}`];
  }
  if (byId("left-out").hidden) throw damaged;
  return null;
}

// What the traces lack is known only once they are written, so it ends the file.
parsed.then(() => {
  const text = JSON.parse(byId("ending")?.textContent || "null");
  fill(byId("left-out"), text).hidden = !text;
});
showReport(JSON.parse(byId("data").textContent));
