// Brings back a tab's episode and unsaved edits after a reload, or after the server has been restarted.

import { on, state, updateSession, updateView } from "./core.js";
import { restoreEdits, unsavedEdits } from "./editor.js";

const KEY = "ramcade-studio";
const token = location.hash;
let isRestored = false;

function remember() {
  if (!isRestored) return;
  const { session, view } = state;
  const kept = session && {
    token,
    game: session.game,
    start: session.start,
    reward: session.reward,
    earlierRules: session.earlier_rules,
    recording: view?.recording,
    frame: view?.frame,
    edits: unsavedEdits(),
  };
  sessionStorage.setItem(KEY, JSON.stringify(kept));
}

// Shows what the server has open, or else what this tab had. Returns whether it was the latter.
// `named` is what the command line asked for, which comes first unless there are edits to lose.
export async function restoreTab(named) {
  const kept = JSON.parse(sessionStorage.getItem(KEY));
  const isWanted = Boolean(kept && (!named || named === kept.game || kept.edits));
  try {
    await updateSession("refresh");
    if (isWanted && (kept.token !== token || kept.game !== state.session?.game)) await reopen(kept);
  } finally {
    if (kept?.edits) await restoreEdits(kept.edits);
    isRestored = true;
  }
  return isWanted;
}

async function reopen({ game, start, reward, earlierRules, recording, frame }) {
  if (recording) {
    await updateSession("replay", { recording });
    if (state.session.earlier_rules && !earlierRules) await updateSession("apply_game");
    await updateView("seek", { frame });
  } else {
    await updateSession("open", { game });
    if (state.view && start !== state.session.start && state.session.starts.includes(start)) await updateSession("restart", { start });
  }
  if (state.view && reward !== state.session.reward && state.session.rewards?.includes(reward)) await updateSession("choose_reward", { reward });
}

on("pause", remember);
addEventListener("pagehide", remember);
