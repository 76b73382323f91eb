// A new source shows only the fields that its kind uses.
document.addEventListener("DOMContentLoaded", () => {
  const kind = document.getElementById("id_kind");
  if (!kind) return;
  const show = () => {
    for (const input of document.querySelectorAll("[data-kinds]")) {
      input.closest(".form-row").hidden = !input.dataset.kinds.split(" ").includes(kind.value);
    }
  };
  kind.addEventListener("change", show);
  show();
});
