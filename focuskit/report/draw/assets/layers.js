// What a view can show of its elements. A layer has a kind, a value for each element, and a key that explains it.
// Users' text only ever goes into text nodes.

const KEPT = "#0072b2";
const DROPPED = "#d55e00";
// Lightness falls all along the ramp, so it reads the same without colour vision.
const RAMP = [[170, 181, 194], [236, 140, 60], [205, 62, 98], [114, 31, 129], [24, 15, 62]];
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933", "#882255"];

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const bytes = (packed) => Uint8Array.from(atob(packed), (sign) => sign.charCodeAt(0));
const count = (values, wanted) => values.reduce((sum, value) => sum + (value === wanted), 0);
const number = (value) => value.toLocaleString("en");

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function heat(level, alpha = 1) {
  const at = (level / 255) * (RAMP.length - 1), low = Math.min(Math.floor(at), RAMP.length - 2);
  const mixed = RAMP[low].map((part, i) => Math.round(part + (RAMP[low + 1][i] - part) * (at - low)));
  return `rgb(${mixed.join(" ")} / ${alpha})`;
}
const HEAT = Array.from({ length: 256 }, (_, level) => heat(level));

function classColour(label) {
  return label < 0 ? HEAT[0] : PALETTE[label] ?? `hsl(${(137.5 * label) % 360} 60% ${35 + 12 * (label % 3)}%)`;
}

function keyEntry(sign, colour, text) {
  const entry = element("span"), mark = element("b", "", sign);
  mark.style.color = colour;
  entry.append(mark, ` ${text}`);
  return entry;
}

// The values run from 0 to 255.
function heatLayer(values, low, high) {
  const key = () => {
    const entry = element("span"), ramp = element("i", "ramp");
    ramp.style.background = `linear-gradient(90deg, ${RAMP.map((colour) => `rgb(${colour})`)})`;
    entry.append(`${low} `, ramp, ` ${high}`);
    return [entry];
  };
  return { kind: "heat", values, key };
}

// The elements whose value is 0 are crossed. The key counts them, unless the view may hold only some of the sample.
function crossLayer(values, plain, crossed, counted = true) {
  const crosses = count(values, 0), label = (amount, word) => (counted ? `${number(amount)} ${word}` : word);
  const key = () => {
    const entries = [keyEntry("●", KEPT, label(values.length - crosses, plain))];
    return crosses ? [...entries, keyEntry("×", DROPPED, label(crosses, crossed))] : entries;
  };
  return { kind: "crosses", values, key, crosses };
}

function classLayer(values, names) {
  const key = () =>
    [...new Set(values)].sort((a, b) => a - b).map((label) =>
      keyEntry("●", classColour(label), label < 0 ? "no label" : names[label] ?? label));
  return { kind: "classes", values, key };
}

// The ways to show a stored view, by name. Each gives a scene and a layer for the left side and for the right.
// The first is shown at the start, and its side that tells more is the thumbnail.
function looksOf({ view, classes }, score) {
  const side = (layer, { scene } = view) => ({ scene, layer });
  const influence = (of) => side(heatLayer(bytes(of.influence), "low", `high ${score}`), of);
  if (view.original) {
    const left = side(crossLayer(bytes(view.original.kept), "points", "dropped by the attack"), view.original);
    const shift = bytes(view.shift), defended = crossLayer(bytes(view.kept), "kept", "dropped by the defense");
    const moved = shift.some(Boolean) && side(heatLayer(shift, "near", "far from the original"));
    const right = moved || side(crossLayer(shift.map(() => 1), "points"));
    return [
      { name: "what the attack changed", sides: [left, right], thumbnail: moved || left },
      { name: score, sides: [influence(view.original), influence(view)] },
      ...(defended.crosses ? [{ name: "what the defense dropped", sides: [left, side(defended)] }] : []),
    ];
  }
  const kept = side(crossLayer(bytes(view.kept), "kept", "dropped", false)), scored = influence(view);
  const looks = [{ name: score, sides: [scored, kept], thumbnail: scored }];
  if (view.damaged && bytes(view.damaged).some(Boolean)) {
    const sound = bytes(view.damaged).map((damaged) => !damaged);
    looks.push({ name: "the damage", sides: [side(crossLayer(sound, "sound", "damaged")), kept] });
  }
  if (!view.segments) return looks;
  const labels = (name) => new Int16Array(bytes(view.segments[name]).buffer);
  const answers = [labels("plain"), labels("refocused")];
  const coloured = answers.map((answer) => side(classLayer(answer, classes)));
  if (view.segments.truth) {
    const truth = labels("truth");
    const judged = (answer) => answer.map((label, i) => truth[i] < 0 || label === truth[i]);
    looks.unshift(
      { name: "errors", sides: answers.map((answer) => side(crossLayer(judged(answer), "right or unlabelled", "wrong"))) },
      { name: "the right classes", sides: Array(2).fill(side(classLayer(truth, classes))) },
    );
  }
  return [{ name: "classes", sides: coloured, thumbnail: coloured[1] }, ...looks];
}
