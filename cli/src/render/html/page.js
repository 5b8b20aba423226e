// What all of a page's script needs: the theme, the state that is kept, and making elements.
"use strict";

const root = document.documentElement;

// Storage may be forbidden to pages on disk, and the choice then lasts for one page.
function rememberedTheme(theme) {
  try {
    if (theme) localStorage.setItem("gpupgo-theme", theme);
    return localStorage.getItem("gpupgo-theme");
  } catch {
    return theme;
  }
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = rememberedTheme((root.dataset.theme ?? system) === "dark" ? "light" : "dark");
}

// It is kept with the page's entry in the history, and so lasts across Back and reload.
const state = history.state ?? {};
const isFirstVisit = history.state === null;

function keepState() {
  history.replaceState(state, "");
}

// A string among the children becomes text, never markup.
function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function whenReady(action) {
  document.addEventListener("DOMContentLoaded", action);
}

if (rememberedTheme()) root.dataset.theme = rememberedTheme();
root.classList.add("scripted");
whenReady(() => {
  document.getElementById("theme").onclick = switchTheme;
  keepState();
});
addEventListener("hashchange", keepState);
