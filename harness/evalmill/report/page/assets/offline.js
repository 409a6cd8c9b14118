// The report as a file, which holds its own figures and traces.

const parsed = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
let lastPack = { id: null };

async function unpack(id) {
  await parsed;
  const bytes = Uint8Array.from(atob(byId(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function loadRun(cell, row, sample) {
  const { rows, marks } = data.cells[cell];
  const place = rows[row].slice(0, sample).filter((mark) => isFinished(marks[mark][0])).length;
  const id = `pack-${cell}-${row}-${Math.floor(place / data.runsInAPack)}`;
  if (lastPack.id !== id) lastPack = { id, runs: unpack(id) };
  return lastPack.runs.then((runs) => runs[place % data.runsInAPack], () => {
    throw new Error("If the file was cut short, copy it again.");
  });
}

showReport(JSON.parse(byId("data").textContent));
