// A Plotly chart that is updated in place. chart.py says what `data` holds.

const charts = new Map(); // by name: a chart outlives its place on the page, and so does its zoom
let loading;

function plotly(source) {
  return (loading ??= new Promise((loaded, failed) => {
    const script = Object.assign(document.createElement("script"), { src: source });
    script.onload = loaded;
    script.onerror = () => {
      loading = undefined;
      failed(new Error("Plotly could not be loaded. Reload the page."));
    };
    document.head.append(script);
  }));
}

class Chart {
  constructor() {
    this.plot = document.createElement("div");
    this.ring = Object.assign(document.createElement("i"), { className: "chart-ring" });
    this.work = Promise.resolve();
    this.pending = 0;
    this.watcher = new ResizeObserver(() => this.update());
  }

  show(holder, data, send) {
    if (holder !== this.holder || (data.frame !== this.data.frame && !this.playing)) {
      this.frame = data.frame;
    }
    if (holder !== this.holder) {
      this.watcher.disconnect();
      this.watcher.observe(holder);
      holder.replaceChildren(this.plot);
    }
    holder.style.height = `${data.height}px`;
    Object.assign(this, { holder, data, send });
    this.update();
  }

  // Draws happen one after another, each with the newest data.
  update() {
    const holder = this.holder;
    this.pending++;
    holder.ariaBusy = "true";
    this.work = this.work
      .then(() => this.draw())
      .catch(error => {
        this.drawn = undefined; // as when it is given too little room: the next change tries again
        console.error(error);
      })
      .finally(() => {
        if (!--this.pending || holder !== this.holder) holder.ariaBusy = "false";
      });
  }

  async draw() {
    const { figure, marks, subject, height } = this.data;
    const width = this.holder.clientWidth;
    const ink = getComputedStyle(this.holder).getPropertyValue("--st-text-color");
    const wanted = { figure, marks, subject, width, ink, frame: this.frame };
    const same = Object.entries(wanted).every(([key, value]) => this.drawn?.[key] === value);
    if (width && !same) {
      const { data, layout, frames } = JSON.parse(figure);
      data.push(...JSON.parse(marks));
      Object.assign(layout, { width, height, font: { ...layout.font, color: ink } });
      keepWhatTheUserDid(data, layout, subject);
      turnTo(this.frame, data, layout, frames);
      if (this.plot._transitionData) await Plotly.deleteFrames(this.plot);
      await Plotly.react(this.plot, { data, layout, frames, config: this.config() });
      if (!this.listening) this.listen();
      this.drawn = wanted;
    }
    this.ring.remove();
  }

  // The same object every time, as Plotly starts afresh when its configuration changes.
  config() {
    const save = format => ({
      name: `Download as ${format.toUpperCase()}`,
      icon: { svg: lettering(format.toUpperCase()) },
      click: () => this.download(format),
    });
    const tools = this.data.lasso ? ["zoom2d", "pan2d", "lasso2d", "select2d"] : ["zoom2d", "pan2d"];
    return (this.settings ??= {
      displaylogo: false,
      displayModeBar: this.data.lasso ? true : "hover",
      modeBarButtons: [[...tools, "resetScale2d"], [save("svg"), save("png")]],
      showTips: false,
    });
  }

  // As it is on the screen, but in the figure's own grey, which suits a page of any colour.
  download(format) {
    const { data, layout } = this.plot;
    const { width, height } = layout;
    const font = { ...layout.font, color: undefined };
    const options = { format, width, height, filename: this.data.name, scale: format === "png" ? 3 : 1 };
    return Plotly.downloadImage({ data, layout: { ...layout, font } }, options);
  }

  listen() {
    this.listening = true;
    const pick = points => {
      const items = points.map(point => point.customdata).filter(Number.isInteger);
      if (items.length && this.data.picks) this.send("picked", [...new Set(items)]);
    };
    // Plotly looks for the point under the mouse only every 50 ms, so a quick click would get the
    // point before, or none. After `unhover`, it looks at once.
    this.plot.addEventListener("pointerdown", () => Plotly.Fx.unhover(this.plot));
    this.plot.on("plotly_click", ({ points: [point] }) => {
      if (this.data.picks && point.data.type === "scatter") this.mark(point);
      pick([point]);
    });
    this.plot.on("plotly_selected", event => pick(event?.points ?? []));
    this.plot.on("plotly_relayouting", () => this.ring.remove());
    this.plot.on("plotly_animatingframe", ({ name }) => {
      if (!name) return;
      this.playing = true;
      this.frame = this.drawn.frame = name;
      this.ring.remove();
    });
    this.plot.on("plotly_animated", () => {
      this.playing = false;
      if (this.frame && this.frame !== this.data.frame) this.send("frame", this.frame);
    });
  }

  // At once, without waiting for the server's answer.
  mark({ x, y, xaxis, yaxis, fullData }) {
    const size = (Number(fullData.marker?.size) || 10) + 12;
    Object.assign(this.ring.style, {
      left: `${xaxis._offset + xaxis.d2p(x)}px`,
      top: `${yaxis._offset + yaxis.d2p(y)}px`,
      width: `${size}px`,
      height: `${size}px`,
    });
    this.holder.append(this.ring);
  }
}

// The zoom and hidden series last as long as the subject; the tool, for good; an outline, not at all.
function keepWhatTheUserDid(data, layout, subject) {
  layout.uirevision = subject;
  layout.modebar = { ...layout.modebar, uirevision: "always" };
  layout.selectionrevision = performance.now();
  const seen = new Map();
  for (const trace of data) {
    const name = Array.from(trace.name ?? "", letter => letter.codePointAt(0).toString(36)).join("");
    seen.set(name, (seen.get(name) ?? 0) + 1);
    trace.uid = `${trace.type}-${name}-${seen.get(name)}`;
  }
}

function turnTo(name, data, layout, frames = []) {
  const number = frames.findIndex(frame => frame.name === name);
  if (number < 0) return;
  frames[number].data.forEach((trace, at) => Object.assign(data[at], structuredClone(trace)));
  layout.sliders[0].active = number;
}

function lettering(text) {
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 16" class="chart-lettering">
    <text x="16" y="12.5" text-anchor="middle">${text}</text></svg>`;
}

export default async function ({ data, parentElement, setTriggerValue }) {
  if (!charts.has(data.name)) charts.set(data.name, new Chart());
  await plotly(data.plotly);
  charts.get(data.name).show(parentElement.querySelector(".chart"), data, setTriggerValue);
}
