// The page's controls, and the dialogue that leads from a cell to its objects.
const STATES = ["ok", "pending", "lost", "failed", "absent"]; // as in statistics/panel.py
const ROWS_AT_A_TIME = 200;
const ORIGINAL = outline.conditions.indexOf("original");
const part = (name) => document.getElementById(`explorer-${name}`);
const dialog = document.getElementById("explorer");
let viewer;
let latestRequest = 0; // whatever was asked for earlier is dropped when it arrives

function formatted(value, score, signed = false) {
  if (Number.isNaN(value)) return "–";
  return (signed && value > 0 ? "+" : "") + value.toFixed(score.decimals).replace("-", "−");
}

function rowsOf(cells, values, condition, score) {
  const [views, seeds] = cells.draws;
  const baselines = values.mixBaselines[condition] ?? values.scores[ORIGINAL];
  const rows = [...cells.states[condition]].map((state, index) => {
    const [value, baseline] = [values.scores[condition][index], baselines[index]];
    const shown = condition === ORIGINAL ? value : value - baseline;
    const draw = [views > 1 && `view ${Math.floor(index / seeds) % views}`, seeds > 1 && `seed ${index % seeds}`];
    const harm = score.higherIsBetter ? -shown : shown;
    return {
      name: [cells.objects[Math.floor(index / (views * seeds))], ...draw.filter(Boolean)].join(", "),
      state: STATES[state],
      value,
      baseline,
      shown,
      harm: STATES[state] === "failed" ? Number.MAX_VALUE : Number.isNaN(harm) ? -Number.MAX_VALUE : harm,
      error: cells.errors[`${condition},${index}`],
      pictures: cells.pictures[`${condition},${index}`],
      isChanged: condition !== ORIGINAL,
      isMix: condition in values.mixBaselines,
      original: cells.pictures[`${ORIGINAL},${index}`],
    };
  });
  return rows.filter((row) => row.state !== "absent").sort((one, other) => other.harm - one.harm);
}

async function openCell(button) {
  const request = ++latestRequest;
  const dataset = Number(button.closest("[data-dataset]").dataset.dataset);
  const [model, condition, scoreIndex] = button.dataset.opens.split(",").map(Number);
  const score = outline.scores[scoreIndex];
  part("title").textContent = `${outline.datasets[dataset].models[model]}: ${outline.conditions[condition]}`;
  part("detail").textContent = button.title;
  part("order").textContent = `Worst first, by ${condition === ORIGINAL ? "score" : "change"}. ● has pictures.`;
  for (const name of ["objects", "object", "note", "images"]) part(name).replaceChildren();
  part("3d").hidden = part("more").hidden = true;
  dialog.showModal();
  const stem = `data/cells-${dataset}-${model}`;
  const [cells, values] = await Promise.all([load(`${stem}.js`), load(`${stem}-${scoreIndex}.js`)]);
  if (request !== latestRequest) return;
  const rows = rowsOf(cells, values, condition, score);
  const first = Math.max(0, rows.findIndex((row) => row.pictures));
  const list = part("objects");
  const extend = (count) => {
    list.append(...rows.slice(list.children.length, list.children.length + count).map((row) => listItem(row, score)));
    part("more").hidden = list.children.length >= rows.length;
  };
  part("more").onclick = () => extend(ROWS_AT_A_TIME);
  extend(first + ROWS_AT_A_TIME);
  list.parentElement.scrollTop = 0;
  list.children[first]?.firstChild.click();
}

function listItem(row, score) {
  const value = row.state === "ok" ? formatted(row.shown, score, row.isChanged) : row.state;
  const button = element(
    "button",
    { type: "button", title: row.name },
    element("span", { className: "mark" }, row.pictures ? "●" : ""),
    element("span", { className: "name" }, row.name),
    element("span", { className: "change" }, value),
  );
  button.onclick = () => {
    part("objects").querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.setAttribute("aria-current", "true");
    showRow(row, score).catch(complain);
  };
  return element("li", {}, button);
}

function noteOn(row, score) {
  if (row.state !== "ok") return row.error ?? "Not done yet.";
  const baseline = `, against ${formatted(row.baseline, score)} for ${row.isMix ? "its contributors" : "the original"}`;
  return `${score.title}: ${formatted(row.value, score)}${row.isChanged ? baseline : ""}.`;
}

function pane(caption, content, whyAbsent) {
  const shown = content || element("div", { className: "absent" }, whyAbsent);
  return element("figure", {}, shown, element("figcaption", {}, caption));
}

async function showRow(row, score) {
  const request = ++latestRequest;
  const pictures = row.pictures;
  const original = row.isChanged && !row.isMix ? row.original : undefined;
  const unkept = " The report holds pictures for a sample of rows, and only of what the cache still had.";
  part("object").textContent = row.name;
  part("note").textContent = noteOn(row, score) + (pictures || row.state === "pending" ? "" : unkept);
  part("images").replaceChildren();
  part("3d").hidden = true;
  if (!pictures) return;
  const images = [["Input", pictures.image], ["What the network received", pictures.received]];
  if (original) images.push(["Original input", original.image]);
  part("images").append(...images.map(([alt, src]) => pane(alt, src && element("img", { src, alt }), "Not available")));

  const sources = [["Truth", pictures.truth], ["Prediction", pictures.prediction]];
  if (original) sources.push(["Prediction from the original", original.prediction]);
  viewer ??= Viewer.create();
  const meshes = await Promise.all(sources.map(([, path]) => viewer && path && load(path).then(Viewer.decoded)));
  if (request !== latestRequest) return;
  const panes = sources.map(([caption], index) => {
    const canvas = meshes[index] && element("canvas", { tabIndex: 0, role: "img", ariaLabel: caption });
    return { caption, canvas, mesh: meshes[index], isTruth: index === 0 };
  });
  const whyAbsent = viewer ? "Not available" : "This browser has no WebGL 2";
  part("meshes").replaceChildren(...panes.map(({ caption, canvas }) => pane(caption, canvas, whyAbsent)));
  part("3d").hidden = false;
  if (viewer) Object.assign(viewer.options, chosenOptions());
  viewer?.show(panes.filter(({ mesh }) => mesh), pictures.camera);
}

function chosenOptions() {
  return { colour: part("colour").checked, overlay: part("overlay").checked };
}

function complain(error) {
  part("note").textContent = error.message;
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-opens]");
  if (button) openCell(button).catch(complain);
});
part("close").onclick = () => dialog.close();
part("reset").onclick = () => viewer?.reset();
part("colour").onchange = part("overlay").onchange = () => {
  if (!viewer) return;
  Object.assign(viewer.options, chosenOptions());
  viewer.draw();
};

document.getElementById("dataset")?.addEventListener("change", (event) => {
  for (const each of document.querySelectorAll("[data-dataset]")) each.hidden = each.dataset.dataset !== event.target.value;
});

for (const select of document.querySelectorAll("select.score")) {
  const section = select.closest("[data-dataset]");
  const holder = section.querySelector(".heat-map");
  const mainMarkup = holder.innerHTML;
  select.onchange = async () => {
    const chosen = select.value;
    const path = `data/effects-${outline.datasets[section.dataset.dataset].slug}-${chosen}.js`;
    try {
      const markup = chosen === "0" ? mainMarkup : await load(path);
      if (select.value === chosen) holder.innerHTML = markup;
    } catch (error) {
      holder.textContent = error.message;
    }
  };
}
