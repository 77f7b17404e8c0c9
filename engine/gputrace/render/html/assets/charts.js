const CONFIG = { displayModeBar: false, responsive: true, showTips: false, doubleClick: false };
const AXIS = { automargin: true, fixedrange: true, gridcolor: "#eceef2", zerolinecolor: "#9aa2ae", ticklabelstandoff: 6 };
const LAYOUT = {
  font: { family: "system-ui, sans-serif", size: 12, color: "#1f2630" },
  margin: { l: 10, r: 40, t: 20, b: 30 },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal", bgcolor: "rgba(0,0,0,0)", maxheight: 100 },
  hoverlabel: { align: "left", bgcolor: "#fff", bordercolor: "#9aa2ae", font: { color: "#1f2630" } },
  hovermode: "closest",
};

function drawChart(element, { data, layout }) {
  const axes = { xaxis: { ...AXIS, ...layout.xaxis }, yaxis: { ...AXIS, ...layout.yaxis } };
  element.style.height = `${layout.height}px`;
  return Plotly.newPlot(element, data, { ...LAYOUT, ...layout, ...axes }, CONFIG);
}

const figures = JSON.parse(document.getElementById("figures").textContent);
Promise.all([...document.querySelectorAll(".chart")].map((element) => {
  const draw = element.dataset.key === "timeline" ? drawTimeline : drawChart;
  return draw(element, figures[element.dataset.key]);
})).then(() => { document.body.dataset.drawn = "yes"; });
