// A part of a page that was not worked out yet holds a link to the page that waits for it.
for (const link of document.querySelectorAll("a.later")) {
  const part = link.closest("[id]");
  link.hidden = true;
  fetch(link.href)
    .then((answer) => answer.text())
    .then((text) => {
      const done = new DOMParser().parseFromString(text, "text/html").getElementById(part.id);
      part.replaceChildren(...done.childNodes);
    })
    .catch(() => (link.hidden = false));
}
