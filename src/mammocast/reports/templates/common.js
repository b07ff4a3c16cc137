const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const counted = (number, noun) => `${number.toLocaleString("en")}${noun ? ` ${noun}${number === 1 ? "" : "s"}` : ""}`;
const asScore = (score) => score.toFixed(3);
const asRisk = (risk) => `${(100 * risk).toFixed(risk < 0.01 ? 2 : 1)}%`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(made, attributes);
  made.append(...children);
  return made;
}

function setAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, value);
}

function numberCell(value, isFlagged, format) {
  if (value === null) return element("td", { className: "number quiet" }, "none");
  return element("td", { className: isFlagged ? "number alert" : "number" }, `${isFlagged ? "▲ " : ""}${format(value)}`);
}

// Reads a file that `data_script` in pages.py wrote.
function loadData(src) {
  return new Promise((resolve, reject) => {
    const script = element("script", { src, onload: () => resolve(script.content), onerror: reject });
    document.head.append(script);
    for (const outcome of ["load", "error"]) script.addEventListener(outcome, () => script.remove());
  });
}
