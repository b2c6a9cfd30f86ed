// Shows one <section> at a time, as large as fits. Arrow keys, space, Home and End move.
// One that is still too long is paged through before the next is shown.
const slides = [...document.querySelectorAll("main > section")];
const PHONE_WIDTH = 600;
const SHRINK = 0.95;
const PAGE = 0.8; // of the screen, so that a few lines stay in view
let current = 0;

function fit(slide) {
  slide.removeAttribute("style");
  if (innerWidth <= PHONE_WIDTH) return; // it scrolls, at the size of a page
  const fullText = Math.min(innerWidth / 46, innerHeight / 26);
  const fullFigure = slide.clientHeight - fullText;
  const overflows = () => slide.scrollHeight > slide.clientHeight;
  const isTooWide = () =>
    [...slide.querySelectorAll("pre, .halolab")].some((box) => box.scrollWidth > box.clientWidth);
  const setText = (size) => (slide.style.fontSize = `${size}px`);
  const setFigure = (size) => slide.style.setProperty("--figure", `${size}px`);
  const shrink = (set, from, least, goOn) => {
    for (let size = from; size >= least; size *= SHRINK) {
      set(size);
      if (!goOn()) return;
    }
  };
  const fitText = (least) =>
    shrink(setText, fullText, least * fullText, () => overflows() || isTooWide());

  // Give way in this order: large text, the code behind an output, the text again, the figure.
  // The figure of an answer keeps its size, and the question scrolls away to make room for it.
  slide.style.setProperty("--answer", `${fullFigure - fullText}px`);
  setFigure(fullFigure);
  fitText(0.75);
  if (overflows()) foldCodeOfOutputs(slide);
  fitText(0.6);
  shrink(setFigure, fullFigure, 0.75 * fullFigure, overflows);
}

function foldCodeOfOutputs(slide) {
  const sources = ".cell:has(.output :is(img, .halolab)) > .source:not(.folded)";
  for (const source of slide.querySelectorAll(sources)) {
    source.classList.add("folded");
    source.open = false;
  }
}

// Whether some of what is shown lies below the edge. Fragments that are still to come do not count.
function hasMore() {
  const slide = slides[current];
  const edge = slide.getBoundingClientRect().bottom + 1;
  const cells = [...slide.children];
  const coming = cells.indexOf(slide.querySelector(".fragment:not(.shown)"));
  const shown = coming < 0 ? cells : cells.slice(0, coming);
  const canScroll = slide.scrollTop + slide.clientHeight < slide.scrollHeight - 1;
  return canScroll && shown.some((cell) => cell.getBoundingClientRect().bottom > edge);
}

function sayIfMore() {
  document.getElementById("more").textContent = hasMore() ? "more ↓" : "";
}

function scroll(screens) {
  slides[current].scrollBy(0, screens * slides[current].clientHeight);
}

// A figure that the edge cuts comes to the top at most, or it would never be seen whole.
function turnPage() {
  const slide = slides[current];
  const { top, bottom } = slide.getBoundingClientRect();
  const boxes = [...slide.querySelectorAll("img")].map((image) => image.getBoundingClientRect());
  const cut = boxes.find((box) => box.top > top + 1 && box.bottom > bottom + 1);
  scroll(Math.min(PAGE, cut ? (cut.top - top) / slide.clientHeight : PAGE));
}

function refit() {
  const { scrollTop } = slides[current];
  fit(slides[current]);
  slides[current].scrollTop = scrollTop;
  sayIfMore();
}

function bringIntoView(element) {
  element.scrollIntoView({ block: "nearest" });
  sayIfMore();
}

function show(index) {
  current = Math.max(0, Math.min(slides.length - 1, index));
  slides.forEach((slide, i) => slide.classList.toggle("current", i === current));
  document.getElementById("place").textContent = `${current + 1} / ${slides.length}`;
  history.replaceState(null, "", `#${current + 1}`);
  slides[current].scrollTop = 0;
  refit();
}

function forward() {
  const fragment = slides[current].querySelector(".fragment:not(.shown)");
  if (hasMore()) turnPage();
  else if (fragment) {
    fragment.classList.add("shown");
    bringIntoView(fragment);
  } else if (current + 1 < slides.length) show(current + 1);
}

function followAddress() {
  const name = decodeURIComponent(location.hash.slice(1));
  const slide = document.getElementById(name)?.closest("main > section");
  show(slide ? slides.indexOf(slide) : (parseInt(name) || 1) - 1);
}

const back = () => (slides[current].scrollTop > 0 ? scroll(-PAGE) : show(current - 1));
const KEYS = {
  ArrowRight: forward,
  PageDown: forward,
  " ": forward,
  ArrowLeft: back,
  PageUp: back,
  ArrowDown: () => scroll(0.15),
  ArrowUp: () => scroll(-0.15),
  Home: () => show(0),
  End: () => show(slides.length - 1),
};

// The debugger's view has fields and keys of its own. Page Up and Page Down still turn the slides.
const isAView = (element) => element.hasAttribute?.("data-film");

if (slides.length) {
  document.body.classList.add("presenting");
  document.getElementById("back").onclick = back;
  document.getElementById("forward").onclick = forward;
  addEventListener("keydown", (event) => {
    const isForTheBrowser = event.altKey || event.ctrlKey || event.metaKey;
    const pressesSomething = event.key === " " && event.target.matches("summary, button");
    const isForTheView = isAView(event.target) && !event.key.startsWith("Page");
    if (isForTheBrowser || pressesSomething || isForTheView || !KEYS[event.key]) return;
    event.preventDefault();
    KEYS[event.key]();
  }, { capture: true });
  // What the mouse has pressed gives up the focus, or the next Space would press it again.
  addEventListener("click", (event) => {
    if (event.detail && !isAView(event.target)) document.activeElement.blur();
  });
  addEventListener("hashchange", followAddress);
  for (const name of ["resize", "load"]) addEventListener(name, refit, { capture: true });
  addEventListener("scroll", sayIfMore, { capture: true });
  const follow = ({ target }) => {
    refit();
    if (!target.open || !target.matches(".current details:not(.source)")) return;
    for (let cell = target.closest(".cell"); cell; cell = cell.previousElementSibling) {
      cell.classList.add("shown"); // or the next key would go back up for it
    }
    bringIntoView(target);
  };
  addEventListener("toggle", follow, { capture: true });
  followAddress();
}
