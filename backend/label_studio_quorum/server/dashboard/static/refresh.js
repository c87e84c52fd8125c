// Keeps a page up to date by patching it in place, so that focus, scroll, typing and a playing clip are left alone.
// Every page works without this script.
"use strict";

const REFRESH_MILLISECONDS = 5000;
const times = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const pause = document.getElementById("pause");
let paused = false;

function localise(root) {
  for (const time of root.querySelectorAll("time")) time.textContent = times.format(new Date(time.dateTime));
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh) || old.id === "unplayable") return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  // What the reader has opened stays open.
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const spare = [...old.childNodes];
  const wanted = [...fresh.childNodes].map((child) => {
    const at = spare.findIndex((node) => node.nodeName === child.nodeName && node.id === child.id);
    if (at < 0) return child;
    const [kept] = spare.splice(at, 1);
    patch(kept, child);
    return kept;
  });
  for (const node of spare) node.remove();
  // Moving a node takes its focus away, so the others are arranged around the one that holds it.
  const fixed = wanted.findIndex((node) => node.contains(document.activeElement));
  if (fixed < 0) {
    wanted.forEach((node, at) => old.childNodes[at] === node || old.insertBefore(node, old.childNodes[at] ?? null));
    return;
  }
  for (let at = fixed - 1; at >= 0; at--) if (wanted[at + 1].previousSibling !== wanted[at]) wanted[at + 1].before(wanted[at]);
  for (let at = fixed + 1; at < wanted.length; at++) if (wanted[at - 1].nextSibling !== wanted[at]) wanted[at - 1].after(wanted[at]);
}

async function refresh() {
  const offline = document.getElementById("offline");
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(6 * REFRESH_MILLISECONDS) });
    // The login has ended, or the task has been deleted.
    if (reply.redirected || reply.status === 404) return location.reload();
    if (!reply.ok) throw new Error(reply.statusText);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    localise(fresh);
    patch(document.getElementById("live"), fresh.getElementById("live"));
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
}

async function keepFresh() {
  if (!paused && !document.hidden && getSelection().isCollapsed) await refresh();
  setTimeout(keepFresh, REFRESH_MILLISECONDS);
}

async function explainSilence(audio) {
  const reply = await fetch(`${audio.src}&format=json`, { headers: { Range: "bytes=0-0" } });
  const note = document.getElementById("unplayable");
  note.textContent = reply.ok ? "This browser cannot play the clip." : (await reply.json()).error;
  note.hidden = false;
}

localise(document);
const audio = document.querySelector("audio");
if (audio?.error) explainSilence(audio);
audio?.addEventListener("error", () => explainSilence(audio));
if (pause) {
  pause.hidden = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume updates" : "Pause updates";
  });
  setTimeout(keepFresh, REFRESH_MILLISECONDS);
}
