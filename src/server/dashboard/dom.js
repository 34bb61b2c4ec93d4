// Building the page. All text goes in as text nodes, so no name can become markup.

/**
 * The element with this id, which the page is known to have.
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} kind
 */
export function find(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return found;
}

/** @param {string} id */
export const byId = (id) => find(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {...(Node | string)} children
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  // In a form, a button would otherwise also submit it.
  if (element instanceof HTMLButtonElement) element.type = "button";
  element.append(...children);
  return element;
}

/**
 * @param {string} id
 * @param {string} text
 * @param {"good" | "warn" | "bad" | ""} [tone]
 */
export function say(id, text, tone) {
  const element = byId(id);
  if (element.textContent !== text) element.textContent = text;
  if (tone !== undefined) element.dataset.tone = tone;
}

/**
 * Makes `parent` show `children`, keeping the nodes that are there already. A live panel would
 * otherwise lose its focus, its selection and its scroll position, and clicks between two updates.
 * Of a node's properties, only its attributes and `onclick` are carried over. What the user has
 * unfolded stays so.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function show(parent, children) {
  for (const [index, next] of children.entries()) {
    const old = parent.childNodes[index];
    if (!old) {
      parent.append(next);
    } else if (old.nodeName !== next.nodeName) {
      old.replaceWith(next);
    } else if (old instanceof HTMLElement && next instanceof HTMLElement) {
      for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
        const value = next.getAttribute(name);
        if (value === old.getAttribute(name) || name === "open") continue;
        // The page's policy allows styles to be set only through the object model.
        if (name === "style") old.style.cssText = next.style.cssText;
        else if (value === null) old.removeAttribute(name);
        else old.setAttribute(name, value);
      }
      old.onclick = next.onclick;
      show(old, [...next.childNodes]);
    } else if (old.nodeValue !== next.nodeValue) {
      old.nodeValue = next.nodeValue;
    }
  }
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/**
 * A button that is either pressed or not.
 * @param {string} label
 * @param {boolean} pressed
 * @param {() => unknown} onclick
 */
export const toggle = (label, pressed, onclick) =>
  make("button", { ariaPressed: String(pressed), onclick }, label);

/**
 * A handler that takes a double click for one, for a button that has another meaning once it has
 * been pressed, or whose place another takes.
 * @param {() => unknown} act
 */
export const once = (act) => (/** @type {MouseEvent} */ event) => {
  if (event.detail < 2) act();
};

/**
 * @param {string} text
 * @param {"good" | "warn" | "bad"} tone
 * @param {...Node} controls
 */
export function notice(text, tone, ...controls) {
  const line = make("p", {}, text, ...controls);
  line.dataset.tone = tone;
  return line;
}

/**
 * Shows a notice for a few seconds.
 * @param {string} text
 * @param {"good" | "warn" | "bad"} tone
 */
export function toast(text, tone) {
  const line = byId("toasts").appendChild(notice(text, tone));
  setTimeout(() => line.remove(), tone === "good" ? 3000 : 7000);
}
