// The list of samples and its filters.

const selects = [...document.querySelectorAll("#filters select")];
const PAGE = 18;
let matching = [];
let span = null; // the range of a measure that was picked in a figure

const hasTags = (tags, wanted) =>
  Object.entries(wanted).every(([name, value]) => !value || [tags[name]].flat().includes(value));

function inSpan({ measures }, within) {
  if (!within) return true;
  const value = measures[within.measure];
  return value >= (within.low ?? -Infinity) && value < (within.high ?? Infinity);
}

const cardsWith = (wanted, within) => stored.cards.filter((card) => hasTags(card.tags, wanted) && inSpan(card, within));

function addCard(card) {
  const button = element("button", "card"), box = element("div", "view");
  if (card.flag) button.append(element("em", "badge", "⚑ flagged"));
  button.append(box, element("b", "", card.title), element("small", "", card.subtitle));
  button.title = [card.title, card.subtitle, card.flag].filter(Boolean).join("\n");
  button.onclick = ({ isTrusted }) => {
    for (const other of byId("cards").children) other.setAttribute("aria-current", other === button);
    showSample(card);
    // On a phone the sample stands above the list, and may be out of sight.
    if (isTrusted && byId("detail").offsetTop < byId("list").offsetTop) byId("detail").scrollIntoView({ block: "nearest" });
  };
  byId("cards").append(button);
  if (card.view) {
    const view = viewOf(looksOf(card, stored.score)[0].thumbnail);
    box.append(view.node);
    view.draw({ camera: cameraFor(card.view), showCrossed: true });
  }
  return button;
}

function showMore() {
  const start = byId("cards").children.length, added = matching.slice(start, start + PAGE).map(addCard);
  byId("more").hidden = start + added.length === matching.length;
  return added[0];
}

function countOf(wanted) {
  const { population } = stored;
  if (span && population.length) return `${matching.length || "None"} of the stored samples ${matching.length === 1 ? "matches" : "match"}`;
  const total = population.reduce((sum, [tags, samples]) => sum + (hasTags(tags, wanted) ? samples : 0), 0);
  const of = total > matching.length ? ` shown of ${number(total)}` : "";
  return matching.length || total ? `${matching.length}${of} matching` : "No sample matches";
}

function applyFilters() {
  const wanted = Object.fromEntries(selects.map(({ name, value }) => [name, value]));
  matching = cardsWith(wanted, span);
  byId("count").textContent = countOf(wanted);
  Object.assign(byId("span"), { hidden: !span, textContent: span && `${span.text} ✕` });
  byId("cards").replaceChildren();
  byId("list").scrollTop = 0;
  byId("detail").hidden = !matching.length;
  byId("empty").hidden = matching.length > 0;
  showMore()?.click();
}

// Shows the samples behind a place in a figure.
function browse(spot) {
  for (const select of selects) {
    select.value = spot.tags[select.name] ?? "";
    if (select.selectedIndex < 0) select.value = "";
  }
  span = spot.span;
  applyFilters();
  byId("samples").focus({ preventScroll: true });
  byId("samples").scrollIntoView();
}

if (stored.cards.length) {
  byId("filters").onchange = applyFilters;
  byId("more").onclick = () => showMore().focus();
  byId("span").onclick = () => {
    span = null;
    applyFilters();
  };
  applyFilters();
  // On Back, the browser restores the menus after the script has run.
  addEventListener("pageshow", () => setTimeout(() => selects.some(({ value }) => value) && applyFilters()));
}
