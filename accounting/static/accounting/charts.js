// Shows a chart's values on hover and focus, and lets its legend hide a series.
(() => {
  const tip = Object.assign(document.createElement("div"), { className: "chart-tip", hidden: true });
  document.body.append(tip);

  function show(mark) {
    const box = mark.getBoundingClientRect();
    Object.assign(tip, { textContent: mark.getAttribute("aria-label"), hidden: false });
    const middle = box.left + box.width / 2 - tip.offsetWidth / 2;
    const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
    tip.style.left = `${Math.max(4, Math.min(middle, room))}px`;
    tip.style.top = `${Math.max(4, box.top - tip.offsetHeight - 6)}px`;
  }

  // The bars above a hidden one move down by its height.
  function restack(chart) {
    const gaps = new Map();
    for (const bar of chart.querySelectorAll(".series rect")) {
      const x = bar.getAttribute("x");
      bar.style.transform = `translateY(${gaps.get(x) ?? 0}px)`;
      if (bar.closest(".is-hidden")) gaps.set(x, (gaps.get(x) ?? 0) + Number(bar.getAttribute("height")));
    }
  }

  function enliven(chart) {
    const marks = [...chart.querySelectorAll(".series title")].map((title, number) => {
      const mark = title.closest("a") ?? title.parentNode;
      mark.setAttribute("aria-label", title.textContent);
      if (!mark.matches("a")) mark.setAttribute("role", "img");
      // One stop for the Tab key; the arrow keys reach the others.
      mark.setAttribute("tabindex", number ? -1 : 0);
      title.remove();
      for (const event of ["pointerenter", "focus"]) mark.addEventListener(event, () => show(mark));
      for (const event of ["pointerleave", "blur"]) mark.addEventListener(event, () => (tip.hidden = true));
      return mark;
    });
    chart.addEventListener("keydown", (event) => {
      const shown = marks.filter((mark) => !mark.closest(".is-hidden"));
      const step = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 }[event.key];
      if (event.key === "Escape") tip.hidden = true;
      if (!step || !shown.includes(event.target)) return;
      event.preventDefault();
      shown.at((shown.indexOf(event.target) + step) % shown.length).focus();
    });
    for (const button of chart.querySelectorAll(".legend button")) {
      button.addEventListener("click", () => {
        const hide = button.getAttribute("aria-pressed") === "true";
        button.setAttribute("aria-pressed", !hide);
        for (const series of chart.querySelectorAll(`.serie-${button.dataset.series}`)) {
          series.classList.toggle("is-hidden", hide);
        }
        if (chart.matches(".stacked")) restack(chart);
      });
    }
  }

  document.querySelectorAll(".chart").forEach(enliven);
  document.addEventListener("added", (event) => event.target.querySelectorAll(".chart").forEach(enliven));
})();
