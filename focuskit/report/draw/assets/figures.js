// Live figures: the legend hides series, the pointer or the arrow keys read values, and a click, a tap or Enter
// opens those samples.

const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
const tip = byId("tip");

function animatePanel(panel, hiddenSeries) {
  const spots = JSON.parse(panel.dataset.spots), down = panel.classList.contains("down");
  if (!spots.length) return;
  let current = 0;
  const samplesAt = ({ tags, span }) => (Object.keys(tags).length || span ? cardsWith(tags, span).length : 0);
  const pointAt = ({ clientX, clientY }) => {
    const box = panel.getBoundingClientRect();
    const at = down ? (clientY - box.top) / box.height : (clientX - box.left) / box.width;
    const gaps = spots.map((spot) => Math.abs(spot.at - at));
    current = gaps.indexOf(Math.min(...gaps));
  };
  const tell = (x, y) => {
    const spot = spots[current], samples = samplesAt(spot);
    const lines = spot.lines.filter(([series]) => !hiddenSeries.has(series)).map(([, text]) => text);
    if (stored.cards.length) lines.push(samples ? `Opens ${number(samples)} on this page` : "None of these is on this page");
    panel.style.setProperty("--at", `${100 * spot.at}%`);
    tip.textContent = [spot.title, ...lines].join("\n");
    tip.hidden = false;
    tip.style.left = `${scrollX + Math.max(4, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${scrollY + Math.max(4, y - tip.offsetHeight - 12)}px`;
  };
  const tellInPlace = () => {
    const box = panel.getBoundingClientRect(), { at } = spots[current];
    tell(box.left + box.width * (down ? 0.5 : at), box.top + box.height * (down ? at : 0.3));
  };
  const open = () => {
    if (!samplesAt(spots[current])) return;
    tip.hidden = true;
    browse(spots[current]);
  };
  panel.onpointermove = (event) => {
    pointAt(event);
    tell(event.clientX, event.clientY);
  };
  panel.onclick = (event) => {
    panel.onpointermove(event);
    open();
  };
  panel.onfocus = () => panel.matches(":focus-visible") && tellInPlace();
  panel.onmouseleave = panel.onblur = panel.onpointercancel = () => (tip.hidden = true);
  panel.onkeydown = (event) => {
    if (event.key === "Enter") open();
    if (!(event.key in STEPS) || event.altKey) return;
    event.preventDefault();
    current = clamp(current + STEPS[event.key], 0, spots.length - 1);
    tellInPlace();
  };
}

for (const figure of document.querySelectorAll("figure")) {
  const hiddenSeries = new Set();
  figure.querySelectorAll(".legend button").forEach((button, series) => {
    button.onclick = () => {
      const show = hiddenSeries.delete(series);
      if (!show) hiddenSeries.add(series);
      button.setAttribute("aria-pressed", show);
      for (const mark of figure.querySelectorAll(`[id$="-series${series}"]`)) mark.style.display = show ? "" : "none";
    };
  });
  for (const panel of figure.querySelectorAll(".panel")) animatePanel(panel, hiddenSeries);
}
