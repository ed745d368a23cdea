// Conveniences only: every page reads and links without this script.
"use strict";

const root = document.documentElement;
/** @type {(key: string, value: string) => void} */
const remember = (key, value) => { try { localStorage.setItem(key, value); } catch {} };
/** @type {(key: string) => string} */
const recall = (key) => { try { return localStorage.getItem(key) ?? ""; } catch { return ""; } };
if (recall("theme")) root.dataset.theme = recall("theme");

/**
 * Opens the branches above a link's target, and marks the lines of a citation.
 * @returns {void}
 */
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target) return;
  for (let node = target; node; node = node.parentElement) if (node.tagName === "DETAILS") node.open = true;
  const last = Number(new URLSearchParams(location.search).get("to"));
  for (let line = target; line?.id[0] === "L" && Number(line.id.slice(1)) <= last; line = line.nextElementSibling) line.classList.add("cited");
  target.scrollIntoView();
}

/**
 * Swaps in the newer page while something is running, unless the reader is at a control.
 * @param {string | undefined} shown the page as it was last fetched
 * @returns {Promise<void>}
 */
async function refresh(shown) {
  if (!document.hidden && !document.activeElement.closest("main form")) {
    try {
      const text = await (await fetch(location.href)).text();
      const main = new DOMParser().parseFromString(text, "text/html").querySelector("main");
      if (main && text !== shown) document.querySelector("main").replaceWith(main);
      shown = text;
    } catch {}
  }
  if (document.querySelector("main[data-live]")) setTimeout(refresh, 2000, shown);
}

let secondsInView = 0;
setInterval(() => { if (!document.hidden) secondsInView += 0.25; }, 250);

addEventListener("hashchange", reveal);
addEventListener("DOMContentLoaded", () => {
  reveal();
  if (document.querySelector("main[data-live]")) setTimeout(refresh, 2000);
  for (const input of document.getElementsByName("reviewer")) input.value = recall("reviewer");
  document.getElementById("theme").addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    remember("theme", root.dataset.theme = dark ? "light" : "dark");
  });
});
addEventListener("submit", ({ target: form }) => {
  if (!form.elements.seconds) return;
  form.elements.seconds.value = secondsInView;
  remember("reviewer", form.elements.reviewer.value);
});
addEventListener("keydown", (event) => {
  if (event.target.closest("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = document.querySelector({ "/": "input[name=q]", "[": "a[rel=prev]", "]": "a[rel=next]" }[event.key] ?? "none");
  if (!control) return;
  event.preventDefault();
  control.tagName === "A" ? control.click() : control.focus();
});
