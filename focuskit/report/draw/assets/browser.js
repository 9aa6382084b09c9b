// The sample browser: filters, a list of thumbnails, and the chosen sample before and after.

const byId = (id) => document.getElementById(id);
const { cards, population } = JSON.parse(byId("data").textContent);
const selects = [...document.querySelectorAll("#filters select")];
const PAGE = 18;
const HOME = Object.freeze({ yaw: 0.65, pitch: 0.4, zoom: 1 });
const camera = { ...HOME };
let matching = [], sides = [], frame = 0;

function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() =>
    sides.forEach(({ view, mode }) => view.draw({ mode, camera, showDropped: byId("show-dropped").checked })));
}

function move(yaw, pitch, zoom = 1) {
  camera.yaw += yaw;
  camera.pitch = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, camera.pitch + pitch));
  camera.zoom = Math.max(0.02, Math.min(30, camera.zoom * zoom));
  redraw();
}

function steer(canvas) {
  const keys = {
    ArrowLeft: [-0.15, 0], ArrowRight: [0.15, 0], ArrowUp: [0, -0.15], ArrowDown: [0, 0.15],
    "+": [0, 0, 1.2], "=": [0, 0, 1.2], "-": [0, 0, 1 / 1.2],
  };
  let last;
  canvas.tabIndex = 0;
  canvas.ariaLabel = "3D view; the arrow keys rotate it";
  canvas.onpointerdown = (event) => canvas.setPointerCapture((last = event).pointerId);
  canvas.onpointermove = (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    move((event.clientX - last.clientX) / 100, (event.clientY - last.clientY) / 100);
    last = event;
  };
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    move(0, 0, Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 100));
  };
  canvas.onkeydown = (event) => {
    if (!(event.key in keys) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    move(...keys[event.key]);
  };
}

function answer({ heading, text, right }) {
  const [style, sign] = right === null ? ["", ""] : right ? ["right", "\u00a0✓"] : ["wrong", "\u00a0✗"];
  return [`${heading}: `, element("b", style, text + sign)];
}

function showCard(card, button) {
  for (const other of byId("cards").children) other.setAttribute("aria-current", other === button);
  byId("sample-title").textContent = card.title;
  byId("sample-subtitle").textContent = card.subtitle;
  const rotates = card.view?.scene.kind === "cloud";
  sides = [["before", "influence"], ["after", "kept"]].map(([side, mode]) => {
    const view = viewOf(card.view);
    byId(side).querySelector(".answer").replaceChildren(...answer(card[side]));
    byId(side).querySelector(".view").replaceChildren(view.node);
    if (rotates) steer(view.node);
    return { view, mode };
  });
  byId("hint").hidden = !rotates;
  for (const key of document.querySelectorAll(".key")) key.hidden = !card.view;
  byId("facts").replaceChildren(...Object.entries(card.facts).map(([name, value]) => {
    const fact = element("div");
    fact.append(element("dt", "", name), element("dd", "", value));
    return fact;
  }));
  camera.zoom = HOME.zoom;
  redraw();
}

function showMore() {
  const list = byId("cards");
  for (const card of matching.slice(list.children.length, list.children.length + PAGE)) {
    const button = element("button", "card"), box = element("div", "view"), view = viewOf(card.view);
    box.append(view.node);
    button.append(box, element("b", "", card.title), element("small", "", card.subtitle));
    button.title = `${card.title}\n${card.subtitle}`;
    button.onclick = () => showCard(card, button);
    list.append(button);
    view.draw({ mode: "influence", camera: HOME });
  }
  byId("more").hidden = list.children.length === matching.length;
}

function applyFilters() {
  const matches = (tags) => selects.every(({ name, value }) => !value || tags[name] === value);
  matching = cards.filter((card) => matches(card.tags));
  const total = population.reduce((sum, [tags, count]) => sum + (matches(tags) ? count : 0), 0);
  const of = total > matching.length ? ` shown of ${total.toLocaleString("en")}` : "";
  byId("count").textContent = matching.length || total ? `${matching.length}${of} matching` : "No sample matches";
  byId("cards").replaceChildren();
  byId("list").scrollTop = 0;
  byId("detail").hidden = !matching.length;
  showMore();
  byId("cards").firstChild?.click();
}

function browse(tags) {
  if (!selects.some(({ name }) => name in tags)) return;
  if (tags.Level === "0") tags = { Level: "0" }; // each corruption's curve starts at the clean set
  for (const select of selects) {
    select.value = tags[select.name] ?? "";
    if (select.selectedIndex < 0) select.value = "";
  }
  applyFilters();
  byId("samples").scrollIntoView({ behavior: "smooth" });
}

if (cards.length) {
  byId("ramp").style.background = `linear-gradient(90deg, ${RAMP.map((colour) => `rgb(${colour})`)})`;
  byId("kept-key").append(element("b", "right", "●"), " kept ", element("b", "wrong", "×"), " dropped ");
  byId("filters").onchange = applyFilters;
  byId("more").onclick = showMore;
  byId("show-dropped").onchange = redraw;
  new ResizeObserver(redraw).observe(byId("detail"));
  applyFilters();
}
