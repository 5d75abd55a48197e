// Runs inside the preview. The SVG is shown as an image, in which nothing can run.

import type { Graph } from "./server";

declare function acquireVsCodeApi(): { postMessage(message: string): void };

const image = document.querySelector("img") as HTMLImageElement;
const notice = document.querySelector("p") as HTMLParagraphElement;

window.addEventListener("message", ({ data: { graph } }: MessageEvent<{ graph?: Graph }>) => {
  image.hidden = !graph;
  notice.hidden = !!graph;
  if (graph) {
    image.alt = `The graph of ${graph.flow}`;
    image.src = `data:image/svg+xml,${encodeURIComponent(graph.svg)}`;
  }
});
image.addEventListener("click", () => image.classList.toggle("full"));
acquireVsCodeApi().postMessage("loaded");
