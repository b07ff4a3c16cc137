// Another exam of the same patient, hung beside this one. At first it is the latest earlier one.
async function hangBeside(visit) {
  const folder = visit && `../${visit.folder}/`;
  const cells = visit ? await loadData(folder + byId("history").dataset.views).catch(() => null) : "";
  if (byId("beside").value !== (visit?.folder ?? "")) return; // another was chosen meanwhile
  for (const cell of lightBox.grid.querySelectorAll(".beside")) cell.remove();
  byId("readout").textContent = cells === null ? "That exam's pictures cannot be shown here. Open its own page." : "";
  const added = [...element("template", { innerHTML: cells ?? "" }).content.children];
  const figures = added.filter((cell) => cell.matches(".view"));
  for (const figure of figures) {
    figure.querySelector(".paper-picture").removeAttribute("href"); // it is relative to the other page
    figure.querySelector(".details").prepend(element("span", { className: "when" }, visit.date || visit.name));
  }
  for (const cell of added) cell.classList.add("beside");
  placeInPairs(added);
  lightBox.views = [...lightBox.own, ...figures.map((figure) => new View(figure, folder))];
  lightBox.grid.style.setProperty("--columns", Math.min(lightBox.grid.children.length, 4));
  findings.showDetector(byId("detector")?.selectedIndex);
  lightBox.showOnly(null);
}

// Each of the other exam's pairs follows this exam's first pair in the same projection that has none yet.
function placeInPairs(cells) {
  const inPairs = (all) => all.flatMap((cell, at) => (at % 2 ? [] : [[cell, all[at + 1]]]));
  const projection = (pair) => pair.find((cell) => cell.dataset.view).dataset.view.slice(2);
  const free = inPairs([...lightBox.grid.children]);
  for (const pair of inPairs(cells)) {
    const at = free.findIndex((own) => projection(own) === projection(pair));
    if (at < 0) lightBox.grid.append(...pair);
    else free.splice(at, 1)[0][1].after(...pair);
  }
}

patientsExams.then((visits) => {
  const chooser = byId("beside"), own = visits.find((visit) => visit.isThis);
  const others = visits.filter((visit) => !visit.isThis && visit.folder).reverse();
  const isEarlier = (visit) => !!visit.date && visit.date < own.date;
  for (const visit of others) {
    const when = isEarlier(visit) ? "earlier" : own.date && visit.date > own.date ? "later" : visit.name;
    chooser.add(new Option(`${visit.date || "no date"} (${when})`, visit.folder));
  }
  chooser.parentElement.hidden = !others.length;
  chooser.addEventListener("change", () => hangBeside(others[chooser.selectedIndex - 1]));
  chooser.value = others.find(isEarlier)?.folder ?? "";
  if (chooser.value) hangBeside(others.find(isEarlier));
});
