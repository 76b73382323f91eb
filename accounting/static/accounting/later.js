// Where figures were still being worked out, a link leads to the page that waits for them.
(async () => {
  const link = document.querySelector("a.later");
  link.hidden = true;
  try {
    const page = new DOMParser().parseFromString(await (await fetch(link.href)).text(), "text/html");
    const figures = document.getElementById("figures");
    figures.replaceChildren(...page.getElementById("figures").childNodes);
    figures.dispatchEvent(new Event("added", { bubbles: true }));
  } catch {
    link.hidden = false;
  }
})();
