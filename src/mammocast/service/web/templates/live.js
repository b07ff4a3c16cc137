// Keeps the element #live current, and carries out the buttons' actions.
const live = document.getElementById("live");
const pageTitle = document.title;
let latestRefresh = 0;
let messageTimer;
let isErasing = false;

// Changes only the nodes that differ, so that focus, selected text and opened details stay as they are.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeName !== fresh.nodeName) return shown.replaceWith(fresh);
  if (shown.nodeType !== Node.ELEMENT_NODE) return void (shown.nodeValue = fresh.nodeValue);
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);
  const wanted = [...fresh.childNodes].filter(isContent);
  const ids = new Set(wanted.map((node) => node.id));
  for (const node of [...shown.childNodes]) if (!isContent(node) || (node.id && !ids.has(node.id))) node.remove();
  wanted.forEach((node, at) => {
    const here = shown.childNodes[at] ?? null;
    const same = node.id ? [...shown.children].find((child) => child.id === node.id) : !here?.id && here;
    if (!same) return shown.insertBefore(node, here);
    // Moving a node would take its focus and selection, so those before it are moved instead.
    if (same !== here && holdsAttention(same)) while (shown.childNodes[at] !== same) shown.append(shown.childNodes[at]);
    else if (same !== here) shown.insertBefore(same, here);
    patch(same, node);
  });
  while (shown.childNodes.length > wanted.length) shown.lastChild.remove();
}

const isContent = (node) => node.nodeType !== Node.TEXT_NODE || node.nodeValue.replace(/\n\s*/g, "");
const holdsAttention = (node) => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);

async function refresh() {
  const number = ++latestRefresh;
  const answer = await poll(live ? location.href : "/api/session");
  // An erased study's page is gone before the erasure has answered, and a reload would lose that answer.
  if (!answer || number !== latestRefresh || isErasing) return;
  if (document.getElementById("stale") && !live?.isConnected) return location.reload();
  if (!live) return;
  const fresh = new DOMParser().parseFromString(answer.text, "text/html").getElementById("live");
  if (!fresh) return [403, 404].includes(answer.status) && location.reload();
  document.getElementById("stale")?.remove();
  document.title = pageTitle;
  patch(live, fresh);
}

function tell(text, isFault = false) {
  const message = Object.assign(document.getElementById("message"), { textContent: text });
  message.className = isFault ? "alert" : "";
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (message.textContent = ""), isFault ? 20000 : 8000);
}

// Calls the API. Returns its answer, or nothing once the user has been told why it failed.
async function call(method, address, body) {
  const headers = { ...FROM_THIS_PAGE, "Content-Type": "application/json" };
  const response = await fetch(address, { method, headers, body }).catch(() => null);
  if (!response) return tell("The service does not answer, so this may not have been done.", true);
  const answer = (await response.json().catch(() => null)) ?? {};
  if (response.status === 401) return signInAgain(answer.reason);
  if (response.ok) return answer;
  tell(typeof answer.detail === "string" ? answer.detail : `It failed with status ${response.status}.`, true);
}

function erasureSummary({ studies, images, results, is_complete }) {
  const counted = `Erased. Studies: ${studies}, images: ${images}, results: ${results}.`;
  return is_complete ? counted : `${counted} The database's file will be cleared of them shortly.`;
}

document.addEventListener("click", async ({ target }) => {
  const { action, body, question, done, erases } = target.dataset ?? {};
  if (!action || target.ariaBusy || (question && !confirm(question))) return;
  target.ariaBusy = "true";
  isErasing = erases !== undefined;
  tell("Working…");
  clearTimeout(messageTimer);
  const answer = await call(...action.split(" "), body);
  target.ariaBusy = null;
  if (answer && erases !== undefined) {
    sessionStorage.setItem("message", erasureSummary(answer));
    sessionStorage.removeItem("worklist");
    return leave("/");
  }
  isErasing = false;
  if (answer) tell(done);
  await refresh();
});

if (sessionStorage.getItem("message")) tell(sessionStorage.getItem("message"));
clearTimeout(messageTimer); // what an erasure took stays on the screen
sessionStorage.removeItem("message");
keepChecking(refresh);
