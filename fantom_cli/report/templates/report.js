// Hands the page's charts to plotly.js, and answers the choice of a regime or of a link.
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const byTouch = matchMedia("(pointer: coarse)").matches;
const { charts, links, empty } = JSON.parse(await unpack("#charts"));

function unpack(selector) {
  const packed = atob(one(selector).textContent);
  const bytes = new Uint8Array(packed.length).map((_, at) => packed.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function plot(element, { data, layout }) {
  const zooms = layout.dragmode === "zoom";
  if (zooms && byTouch) {
    // A finger on a chart must still scroll the page, so it zooms with a slider.
    layout.dragmode = false;
    if (element.id === "chart-timeline") layout.xaxis.rangeslider = { thickness: 0.05 };
  }
  if (zooms) layout.margin.t += 24;
  element.style.height = `${layout.height}px`;
  return Plotly.react(element, data, layout, {
    responsive: true,
    typesetMath: false,
    displaylogo: false,
    showTips: false,
    displayModeBar: zooms,
    modeBarButtons: [["zoomIn2d", "zoomOut2d", "resetScale2d"]],
  });
}

function draw(name) {
  const element = one(`#chart-${name}`), chart = charts[name];
  for (const trace of chart.data) {
    trace.x ??= chart.x;
    if (chart.names) trace.text = trace.x.map((x, at) => `${chart.names[trace.y[at]]} → ${chart.names[x]}`);
  }
  Object.assign(element.style, chart.style);
  return plot(element, chart);
}

function drawLink(link) {
  const curve = structuredClone(empty.curve), response = structuredClone(empty.response);
  link.regimes.forEach(({ name, colour, dots: [x, y], ...own }, at) => {
    // The later of two is dashed, so that both show where they coincide.
    const line = { color: colour, width: 2.5, dash: at ? "dash" : "solid" };
    const shared = { name, legendgroup: name, hoverinfo: "x+y", line };
    const marker = { color: colour, size: 4, opacity: 0.4 };
    curve.data.unshift({ ...shared, x, y, mode: "markers", marker, showlegend: !own.curve });
    if (own.curve) curve.data.push({ ...shared, x: own.curve[0], y: own.curve[1], mode: "lines" });
    if (own.response) response.data.push({ ...shared, y: own.response, mode: "lines" });
  });
  curve.layout.xaxis.title.text = link.cause;
  curve.layout.yaxis.title.text = link.effect;
  response.layout.yaxis.title.text = `change of ${link.effect}`;
  const isFitted = link.regimes.some((own) => own.curve);
  one("#fitted").hidden = !isFitted;
  one("#plain").hidden = isFitted;
  for (const [name, chart] of Object.entries({ curve, response })) {
    const element = one(`#chart-${name}`);
    element.parentElement.hidden = !chart.data.length;
    if (chart.data.length) plot(element, chart);
  }
}

function chooseLink(regime, place) {
  const link = links[regime][place], graph = one(`#chart-graph-${regime}`);
  one("#link").hidden = !link;
  if (!link) return;
  one("#link select").value = place;
  one("#link-facts").textContent = link.facts;
  drawLink(link);
  graph.widths ??= graph.data.map((trace) => trace.line.width);
  const widths = graph.data.map((trace, at) => graph.widths[at] + 3 * (trace.meta === place));
  if (widths.length) Plotly.restyle(graph, { "line.width": widths });
}

async function chooseRegime(regime) {
  for (const view of all(".view")) view.hidden = view.dataset.regime !== regime;
  for (const tab of all(".tabs button")) tab.ariaPressed = tab.dataset.regime === regime;
  const graph = one(`#chart-graph-${regime}`), select = one("#link select");
  if (charts[`graph-${regime}`] && !graph.data) {
    await draw(`graph-${regime}`);
    const show = (place) => {
      chooseLink(regime, place);
      one("#link").scrollIntoView({ block: "nearest", behavior: "smooth" });
    };
    graph.on("plotly_click", ({ points }) => show(points[0].data.meta));
    graph.on("plotly_clickannotation", ({ annotation: { name } }) => name && show(Number(name)));
    if (charts[`matrix-${regime}`]) draw(`matrix-${regime}`);
  }
  const earlier = select.selectedOptions[0]?.text;
  select.replaceChildren(...links[regime].map((link, at) => new Option(link.title, at)));
  select.onchange = () => chooseLink(regime, Number(select.value));
  chooseLink(regime, Math.max(0, links[regime].findIndex((link) => link.title === earlier)));
}

const library = document.createElement("script");
library.textContent = await unpack("#plotly");
document.head.append(library);
for (const name of ["forecast", "evidence", "surprise", "timeline", "free_run"]) if (charts[name]) await draw(name);
for (const tab of all(".tabs button")) tab.onclick = () => chooseRegime(tab.dataset.regime);
if (one(".view")) await chooseRegime(one(".view").dataset.regime);
document.body.dataset.drawn = "";
