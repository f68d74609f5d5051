// Fills the page that `-o x.html` writes.
import { showDetails, showLead } from "./answer.js";
import { pressKey } from "./keys.js";
import { View } from "./view.js";
import { Viewer } from "./viewer.js";

/** @type {import("./model.js").Data} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
const viewer = new Viewer(new View(data));
document.querySelector("main")?.append(showLead(data.answer), viewer.element, showDetails(data.answer));
// The page holds nothing else, so the keys work before anything has the focus.
document.onkeydown = (event) => {
  if (event.target === document.body) pressKey(viewer, event);
};
