
// Hands the page's charts to plotly.js, and answers the choice of a variable or of a link.
const PAPER_HEIGHT = 820; // pixels of a chart that fit on a page with its heading and caption
const byTouch = matchMedia("(pointer: coarse)").matches;
const isNarrow = matchMedia("(max-width: 600px)").matches;
const [arraysText, contentText] = (await unpack("#charts")).split("\n");
const arrays = JSON.parse(arraysText);
const { charts, links, variables } = JSON.parse(contentText, (_, value) => arrays[value?.array] ?? value);
const variableChoice = one("#variable select"), linkChoice = one("#link select");

function unpack(selector) {
  const packed = atob(one(selector).textContent);
  const bytes = new Uint8Array(packed.length).map((_, at) => packed.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// On a phone a graph is only as wide as its names need. If that is still too wide, it says so.
function squeeze(element, { annotations, xaxis }) {
  const boxes = annotations.filter((note) => note.name);
  const letters = Math.max(...boxes.flatMap((box) => box.text.split("<br>").map((line) => line.length)));
  const width = (xaxis.range[1] - xaxis.range[0]) * Math.min(92, 16 + 6.5 * letters);
  for (const box of boxes) delete box.width;
  element.style.minWidth = `${width}px`;
  one(".hint", element.closest("figure")).hidden = width <= element.parentNode.clientWidth;
}

// Without a chart, its figure is hidden.
async function draw(name, chart) {
  const element = one(`#chart-${name}`);
  element.closest("figure").hidden = !chart;
  if (!chart) return Plotly.purge(element);
  // plotly writes a zoom into the layout, and the next chart must not start with it.
  const layout = structuredClone(chart.layout), zooms = layout.dragmode === "zoom";
  if (zooms && byTouch) {
    // A finger on a chart must still scroll the page, so it zooms with a slider.
    layout.dragmode = false;
    if (layout.hovermode === "x") {
      layout.height += 44;
      layout.xaxis.rangeslider = { thickness: 30 / layout.height, range: [...layout.xaxis.range] };
    }
  }
  element.classList.toggle("zooms", zooms);
  element.dataset.height = layout.height;
  Object.assign(element.style, chart.style, { height: `${layout.height}px` });
  if (isNarrow && element.matches(".graph")) squeeze(element, layout);
  return Plotly.newPlot(element, chart.data, layout, {
    responsive: true,
    typesetMath: false,
    displaylogo: false,
    showTips: false,
    doubleClick: byTouch ? false : "reset", // plotly counts one tap as two clicks
    displayModeBar: zooms,
    modeBarButtons: [["zoomIn2d", "zoomOut2d", "resetScale2d"]],
  });
}

async function chooseLink(number) {
  const link = links[number];
  one("#link").hidden = !link;
  if (!link) return;
  linkChoice.value = number;
  one("#link-facts").innerHTML = link.facts; // from a template that escapes every name
  one("#fitted").hidden = !link.is_fitted;
  one("#plain").hidden = link.is_fitted;
  for (const name of ["curve", "response"]) await draw(name, link.charts[name]);
}

async function chooseVariable(name, link) {
  const number = variables.findIndex((variable) => variable.name === name);
  const variable = variables[number], tables = one("#variable-tables");
  variableChoice.selectedIndex = number;
  tables.innerHTML = variable.tables; // from a template that escapes every name
  prepareTables(tables);
  // Its causes come before its effects.
  const joined = [1, 0].flatMap((end) => [...links.keys()].filter((at) => links[at].ends[end] === name));
  linkChoice.replaceChildren(...[...new Set(joined)].map((at) => new Option(`${links[at].name}, in regime ${links[at].regime}`, at)));
  for (const chart of ["series", "run"]) await draw(chart, variable.charts[chart]);
  await chooseLink(link ?? joined[0]);
}

// plotly does not follow the paper's width by itself, and a chart would be cut off.
function fitCharts(isPrinting) {
  document.body.classList.toggle("printing", isPrinting);
  for (const chart of all(".js-plotly-plot").filter((chart) => chart.data && chart.offsetParent)) {
    const width = isPrinting ? chart.clientWidth : null;
    const height = Math.min(chart.dataset.height, isPrinting ? PAPER_HEIGHT : Infinity);
    chart.style.height = `${height}px`;
    Plotly.relayout(chart, { width, height, autosize: !isPrinting });
  }
}

const library = document.createElement("script");
library.textContent = await unpack("#plotly");
document.head.append(library);
for (const [name, chart] of Object.entries(charts)) await draw(name, chart);
for (const graph of all(".graph.js-plotly-plot")) {
  graph.on("plotly_click", async ({ points: [{ data }] }) => {
    const number = links.findIndex(({ name, regime }) => name === data.meta && graph.id === `chart-graph-${regime}`);
    await chooseVariable(links[number].ends[1], number);
    one("#link").scrollIntoView();
  });
  graph.on("plotly_clickannotation", async ({ annotation }) => {
    await chooseVariable(annotation.name);
    one("#variable").scrollIntoView();
  });
}
variableChoice.onchange = () => chooseVariable(variables[variableChoice.selectedIndex].name);
linkChoice.onchange = () => chooseLink(Number(linkChoice.value));
addEventListener("beforeprint", () => fitCharts(true));
addEventListener("afterprint", () => fitCharts(false));
await chooseVariable(variables[variableChoice.selectedIndex].name);
document.body.dataset.drawn = "";
