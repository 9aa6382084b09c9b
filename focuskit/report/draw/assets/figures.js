// Live figures: the legend hides series, the pointer reads values, and a click opens those samples.

for (const figure of document.querySelectorAll("figure")) {
  figure.querySelectorAll(".legend button").forEach((button, series) => {
    button.onclick = () => {
      const show = button.getAttribute("aria-pressed") === "false";
      button.setAttribute("aria-pressed", show);
      for (const mark of figure.querySelectorAll(`[id$="-series${series}"]`)) mark.style.display = show ? "" : "none";
    };
  });
}

for (const panel of document.querySelectorAll(".panel")) {
  const spots = JSON.parse(panel.dataset.spots), tip = byId("tip");
  if (!spots.length) continue;
  const nearest = ({ clientX, clientY }) => {
    const box = panel.getBoundingClientRect();
    const at = panel.classList.contains("down") ? (clientY - box.top) / box.height : (clientX - box.left) / box.width;
    return spots.reduce((best, spot) => (Math.abs(spot.at - at) < Math.abs(best.at - at) ? spot : best));
  };
  panel.onpointermove = panel.onpointerup = (event) => {
    const spot = nearest(event);
    panel.style.setProperty("--at", `${100 * spot.at}%`);
    tip.textContent = spot.text;
    tip.hidden = false;
    tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.max(4, event.clientY - tip.offsetHeight - 12)}px`;
  };
  panel.onmouseleave = () => (tip.hidden = true);
  panel.onclick = (event) => event.pointerType !== "touch" && browse(nearest(event).tags);
}
addEventListener("scroll", () => (byId("tip").hidden = true));
