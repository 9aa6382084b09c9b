// The chosen sample: its two views, why it is flagged, what was done to it, and its facts.

const stored = JSON.parse(byId("data").textContent);
let camera = null, shown = [], frame = 0;

function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => {
    for (const view of shown) view.draw({ camera, showCrossed: byId("show-dropped").checked });
  });
}

function answer({ heading, text, right }) {
  const [style, sign] = right === null ? ["", ""] : right ? ["right", "\u00a0✓"] : ["wrong", "\u00a0✗"];
  return [`${heading}: `, element("b", style, text + sign)];
}

function showLook({ sides }) {
  shown = ["before", "after"].map((id, at) => {
    const view = viewOf(sides[at]);
    byId(id).querySelector(".view").replaceChildren(view.node);
    byId(id).querySelector(".key").replaceChildren(...sides[at].layer.key());
    if (camera) steer(view.node, camera, view.points, redraw);
    return view;
  });
  byId("show-dropped").parentNode.hidden = !sides.some(({ layer }) => layer.crosses);
  redraw();
}

// The user's choice of look holds from one sample to the next.
function offerLooks(looks) {
  const select = byId("look"), at = Math.max(0, looks.findIndex(({ name }) => name === select.dataset.chosen));
  select.replaceChildren(...looks.map(({ name }) => element("option", "", name)));
  select.parentNode.hidden = looks.length < 2;
  select.selectedIndex = at;
  select.onchange = () => {
    select.dataset.chosen = select.value;
    showLook(looks[select.selectedIndex]);
  };
  showLook(looks[at]);
}

function showSample(card) {
  const texts = { "sample-title": card.title, "sample-subtitle": card.subtitle, flag: card.flag, done: card.done };
  for (const [id, text] of Object.entries(texts)) Object.assign(byId(id), { textContent: text, hidden: !text });
  for (const id of ["before", "after"]) byId(id).querySelector(".answer").replaceChildren(...answer(card[id]));
  byId("facts").replaceChildren(...Object.entries(card.facts).map(([name, value]) => {
    const fact = element("div");
    fact.append(element("dt", "", name), element("dd", "", value));
    return fact;
  }));
  camera = card.view && cameraFor(card.view);
  byId("detail").classList.toggle("viewless", !card.view);
  byId("hint").hidden = byId("reset").hidden = !camera;
  shown = [];
  if (card.view) offerLooks(looksOf(card, stored.score));
}

if (stored.cards.length) {
  byId("show-dropped").onchange = redraw;
  byId("reset").onclick = () => {
    camera.reset();
    redraw();
  };
  new ResizeObserver(redraw).observe(byId("detail"));
}
