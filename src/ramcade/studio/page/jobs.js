// The dialog that shows a job's progress, such as a draft's.

import { $, element, request, sleep } from "./core.js";

const POLL_MS = 300;

// Waits for a job, and returns its result, or null if the user cancels it.
export async function followJob(job, title, explanation) {
  const cancel = (event) => {
    event.preventDefault();
    request("stop_job", { job }).catch(() => $("progress").close());
  };
  $("progress-title").textContent = title;
  $("progress-note").textContent = explanation;
  $("progress-steps").replaceChildren();
  $("progress").oncancel = $("cancel-job").onclick = cancel;
  $("progress").showModal();
  try {
    for (;;) {
      const { state, message, result } = await request("job_status", { job });
      if (state === "failed") throw new Error(message);
      if (state === "done" || state === "stopped") return result;
      const step = state === "stopping" ? "Stopping." : message || "Starting.";
      if ($("progress-steps").lastChild?.textContent !== step) $("progress-steps").append(element("li", {}, step));
      await sleep(POLL_MS);
    }
  } finally {
    $("progress").close();
  }
}
