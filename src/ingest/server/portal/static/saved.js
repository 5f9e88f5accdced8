// A browser may keep this page whole for Back, when what was saved may have been undone.
addEventListener("pagehide", () => document.querySelector("#saved")?.remove());
