"use strict";

// A formula that KaTeX cannot set keeps its plain text.
function typeset(root) {
  for (const formula of root.querySelectorAll("[data-tex]")) {
    const set = document.createElement("span");
    try {
      katex.render(formula.dataset.tex, set, { strict: false });
      formula.replaceChildren(set);
    } catch (error) {
      console.error(error);
    }
  }
}

typeset(document);
