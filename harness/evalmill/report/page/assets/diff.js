// Past this many pairs of lines, the changed middle is shown as removed and added whole.
const MOST_PAIRS = 4e6;

// Each line with its sign: " ", "-" or "+". The longest common subsequence stays.
function diffLines(before, after) {
  const [a, b] = [before, after].map((text) => (text ? text.replace(/\n+$/, "").split("\n") : []));
  const shorter = Math.min(a.length, b.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return [
    ...signed(" ", a.slice(0, head)),
    ...diffMiddle(a.slice(head, a.length - tail), b.slice(head, b.length - tail)),
    ...signed(" ", a.slice(a.length - tail)),
  ];
}

const signed = (sign, lines) => lines.map((text) => [sign, text]);

function diffMiddle(a, b) {
  if (a.length * b.length > MOST_PAIRS) return [...signed("-", a), ...signed("+", b)];
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] =
        a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const lines = [];
  let [i, j] = [0, 0];
  while (i < a.length && j < b.length) {
    if (a[i] === b[j]) {
      lines.push([" ", a[i++]]);
      j++;
    } else if (common[i + 1][j] >= common[i][j + 1]) lines.push(["-", a[i++]]);
    else lines.push(["+", b[j++]]);
  }
  return [...lines, ...signed("-", a.slice(i)), ...signed("+", b.slice(j))];
}
