const REFRESH_MILLISECONDS = 5000;
const queue = document.getElementById("queue");
const post = (address, body) => fetch(address, { method: "POST", body, headers: { "X-Requested-With": "page" } });

function tell(...lines) {
  const items = lines.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
  document.getElementById("outcome").replaceChildren(...items);
}

async function refresh() {
  const page = new DOMParser().parseFromString(await (await fetch("")).text(), "text/html");
  const fresh = page.getElementById("queue");
  if (fresh && fresh.innerHTML !== queue.innerHTML) queue.replaceChildren(...fresh.childNodes);
}

document.getElementById("upload").addEventListener("submit", async (event) => {
  event.preventDefault();
  tell("Uploading…");
  try {
    const response = await post("api/uploads", new FormData(event.target));
    const answer = await response.json();
    if (!response.ok) return tell(answer.detail);
    const remarks = answer.filter((one) => one.remark).map((one) => `${one.file}: ${one.remark}`);
    tell(`Files queued: ${answer.filter((one) => one.queued).length} of ${answer.length}.`, ...remarks);
    event.target.reset();
  } catch {
    tell("The upload broke off. It may be too large, or the service may have stopped.");
  }
  await refresh();
});
queue.addEventListener("click", async ({ target }) => {
  if (!target.matches("button")) return;
  await post(`api/studies/${encodeURIComponent(target.value)}/score`);
  await refresh();
});
setInterval(() => document.hidden || refresh(), REFRESH_MILLISECONDS);
