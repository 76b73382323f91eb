// Offers known names in each text box whose name says what it holds.
(() => {
  const address = document.currentScript.dataset.address;
  // The admin labels its search box with a picture alone.
  document.getElementById("searchbar")?.setAttribute("aria-label", "Search this list");
  const kinds = /^(cluster|filesystem|group|user|queue|qos|account|project|department|unix_group|gpu_type|org[123])$/;
  const others = { old_name: "group", login: "user" };
  document.querySelectorAll('input[type="text"]').forEach((box, number) => {
    const kind = kinds.test(box.name) ? box.name : others[box.name];
    if (!kind) return;
    const list = Object.assign(document.createElement("datalist"), { id: `completion-${number}` });
    box.after(list);
    box.setAttribute("list", list.id);
    box.autocomplete = "off";
    let timer;
    const offer = async () => {
      const typed = box.value;
      const response = await fetch(`${address}?${new URLSearchParams({ kind, q: typed })}`).catch(() => null);
      if (!response?.ok || response.redirected) return;
      const { results } = await response.json();
      // Answers can arrive out of order.
      if (typed !== box.value) return;
      list.replaceChildren(...results.map(({ value, name }) => new Option(name, value)));
    };
    for (const event of ["focus", "input"]) {
      box.addEventListener(event, () => {
        clearTimeout(timer);
        timer = setTimeout(offer, 150);
      });
    }
    // The admin puts the cursor in a form's first box, sometimes before this script runs.
    if (document.activeElement === box) offer();
  });
})();
