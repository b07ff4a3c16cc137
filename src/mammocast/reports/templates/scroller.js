for (const slider of document.querySelectorAll(".scroller input")) {
  const view = slider.closest(".view");
  const files = JSON.parse(slider.dataset.files);
  const show = (position) => {
    slider.value = position;
    const [frame, file] = files[slider.value];
    for (const linked of view.querySelectorAll("a, image")) linked.setAttribute("href", file);
    view.querySelector("output").value = frame;
    for (const box of view.querySelectorAll(".finding")) box.classList.toggle("elsewhere", +box.dataset.frame !== frame);
  };
  slider.addEventListener("input", () => show(slider.value));
  for (const button of view.querySelectorAll("button")) button.addEventListener("click", () => show(button.value));
  view.querySelector("svg").addEventListener("wheel", (event) => {
    event.preventDefault();
    show(+slider.value + Math.sign(event.deltaY));
  });
}
