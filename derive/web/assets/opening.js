
// Files that the student chooses, as one text. The browser reads them, and the server never learns their names.

function decoded(bytes) {
  const marked = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()];
  try {
    return new TextDecoder(marked ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

async function textOf(file, limits) {
  const isNotebook = /\.ipynb$/i.test(file.name);
  const limit = Number(isNotebook ? limits.notebookBytes : limits.documentBytes);
  if (file.size > limit) throw new Error(`${file.name} is larger than ${limit / 1e6} MB`);
  const text = decoded(new Uint8Array(await file.arrayBuffer()));
  if (text.includes("\0")) throw new Error(`${file.name} is not text; save it as UTF-8`);
  if (!isNotebook) return text;
  try {
    const cells = JSON.parse(text).cells.filter((cell) => cell.cell_type === "markdown");
    return cells.map((cell) => [cell.source].flat().join("")).join("\n\n");
  } catch {
    throw new Error(`${file.name} is not a Jupyter notebook`);
  }
}

// A file that another takes in, such as its macros, is put in that place, once.
async function opened(files, limits) {
  const texts = new Map(await Promise.all(files.map(async (file) => [file.name, await textOf(file, limits)])));
  const inclusion = /(?<!%.*)\\(?:input|include|usepackage)\{(?:[^{}]*\/)?([^{}]*)\}/g;
  for (const name of texts.keys()) {
    const whole = texts.get(name).replace(inclusion, (command, stem) => {
      const inner = [stem, `${stem}.tex`, `${stem}.sty`].find((each) => each !== name && texts.has(each));
      const text = inner ? `${texts.get(inner)}\n` : command;
      texts.delete(inner);
      return text;
    });
    texts.set(name, whole);
  }
  const text = [...texts.values()].join("\n\n");
  // The server has only the look to go by, and would read ``quotes'' in a part of a LaTeX document as Markdown's code.
  const isPart = [...texts.keys()].every((name) => /\.tex$/i.test(name)) && !text.includes("\\documentclass");
  return isPart ? `${text}\n% LaTeX, with no \\documentclass\n` : text;
}
