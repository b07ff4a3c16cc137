// Keeps patients off the screen whenever the page can no longer be trusted to be live.
const REFRESH_MILLISECONDS = 5000;
const PATIENCE_MILLISECONDS = 15000;
const FROM_THIS_PAGE = { "X-Requested-With": "page" };
let lastAnswer = new Date();
let isLeaving = false;

function banner(id) {
  if (!document.getElementById(id)) {
    const made = Object.assign(document.createElement("p"), { id, className: "alert", role: "alert" });
    made.style.cssText = "margin: 0 0 12px; padding: 10px 16px; border: 1px solid; border-radius: 8px";
    document.querySelector("header").after(made);
  }
  return document.getElementById(id);
}

function leave(address) {
  if (isLeaving) return;
  isLeaving = true;
  document.body.replaceChildren();
  location.replace(address);
}

function signInAgain(reason) {
  leave(`/sign-in?${new URLSearchParams({ next: location.pathname + location.search, reason })}`);
}

// The service's answer, or nothing if it gave none. A refusal leads to the sign-in page.
async function poll(address) {
  try {
    const headers = { "X-Refresh": "1" };
    const response = await fetch(address, { headers, signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    const text = await response.text();
    if (isLeaving) return;
    if (response.status === 401) return signInAgain(JSON.parse(text).reason.replace("absent", "ended"));
    // A proxy answers for a service that has stopped, or leads to its own sign-in page.
    if (response.status >= 500 || response.redirected) throw new Error("not the service");
    lastAnswer = new Date();
    return { status: response.status, text };
  } catch {
    if (isLeaving) return;
    clearPatients();
    document.title = "No answer · mammocast";
    banner("stale").textContent =
      `The service has not answered since ${lastAnswer.toLocaleTimeString()}, so this page has been cleared. ` +
      "It will come back when the service does.";
  }
}

function clearPatients() {
  const live = document.querySelector("[data-keeps-forms]");
  if (live) return live.replaceChildren();
  const header = document.createElement("header");
  header.append(Object.assign(document.createElement("h1"), { textContent: "mammocast" }));
  document.body.replaceChildren(header);
}

function keepChecking(check) {
  let isBusy = false;
  const once = async () => {
    if (isBusy || document.hidden) return;
    isBusy = true;
    await check().finally(() => (isBusy = false));
  };
  setInterval(once, REFRESH_MILLISECONDS);
  document.addEventListener("visibilitychange", once);
  addEventListener("pageshow", (event) => event.persisted && once());
}

document.getElementById("sign-out")?.addEventListener("click", async () => {
  const response = await fetch("/sign-out", { method: "POST", headers: FROM_THIS_PAGE }).catch(() => null);
  if (!response) return alert("The service does not answer, so you are still signed in. Close the browser.");
  sessionStorage.clear();
  leave("/sign-in?reason=ended");
});
