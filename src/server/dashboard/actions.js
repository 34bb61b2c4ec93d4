// The buttons for what can be done at the inspected cell, and Undo.
//
// While one cell is inspected, each button keeps its place and its meaning. An action that is not
// on offer any more is disabled, and a new one goes at the end, so a second click on "Shut door"
// cannot land on "Open door".

import { send } from "./api.js";
import { byId, find, make, once, show, toast } from "./dom.js";

/**
 * @typedef {{label: string, command: object, undo?: object, group?: string}} Action
 * @typedef {{action: Action, left?: string}} Edit `left` is what was on offer just after it.
 */

const undoButton = find("undo", HTMLButtonElement);
/** The label of every button so far, in the order of their places. @type {Set<string>} */
const labels = new Set();
/** @type {Set<string>} */
const openGroups = new Set();
/** @type {Edit | undefined} */
let lastEdit;
/** Counts the cells that have been inspected, which tells a late reply from a present one. */
let turn = 0;

/** @param {Edit} [edit] */
function setLastEdit(edit) {
  lastEdit = edit;
  undoButton.disabled = !edit?.action.undo;
  undoButton.title = edit?.action.undo ? `Take back “${edit.action.label}”` : "";
}

export const forgetUndo = () => setLastEdit();

/** Takes the buttons away, as another cell is chosen. */
export function clearActions() {
  turn++;
  labels.clear();
  openGroups.clear();
  forgetUndo();
  show(byId("actions"), []);
}

/**
 * Call it before the cell is read, and the function that it returns with the actions that came.
 * @param {() => unknown} refresh Reads the cell again.
 */
export function expectActions(refresh) {
  const editBefore = lastEdit;

  /** @param {Action} action */
  async function perform(action) {
    const began = turn;
    const reply = await send(action.command);
    if (typeof reply?.note === "string") toast(`${action.label}: ${reply.note}`, "warn");
    if (reply && began === turn) setLastEdit({ action });
    refresh();
  }

  /** @param {Action[]} actions */
  function showActions(actions) {
    const offers = new Map(
      actions.map((action) => {
        const { label, group } = action;
        if (!group || openGroups.has(group)) return [label, () => void perform(action)];
        return [`${group}…`, () => openGroups.add(group) && showActions(actions)];
      }),
    );
    for (const label of offers.keys()) labels.add(label);
    const buttons = [...labels].map((label) => {
      const act = offers.get(label);
      return make("button", { disabled: !act, onclick: act && once(act) }, label);
    });
    show(byId("actions"), buttons);
  }

  return (/** @type {Action[]} */ actions) => {
    // Once something else has changed the cell, Undo would overwrite that change.
    const offered = JSON.stringify(actions);
    if (lastEdit && lastEdit === editBefore && (lastEdit.left ??= offered) !== offered)
      forgetUndo();
    undoButton.onclick = () => {
      const command = lastEdit?.action.undo;
      forgetUndo();
      if (command) perform({ label: "Undo", command });
    };
    showActions(actions);
  };
}
