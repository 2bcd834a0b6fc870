// Builds elements. A string only ever becomes a text node, so a name cannot become markup.

type Child = Node | string | false | null | undefined;

const present = (children: Child[]) =>
  children.flatMap((child) => (!child ? [] : typeof child === "string" ? new Text(child) : child));

export function h(tag: string, attributes: Record<string, string>, ...children: Child[]) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...present(children));
  return element;
}

export function byId<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

/** Gives `parent` these children by changing only what differs, so focus and selection survive. */
export function show(parent: Element, ...children: Child[]): void {
  const wanted = present(children);
  for (const extra of [...parent.childNodes].slice(wanted.length)) extra.remove();
  wanted.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(fresh);
    else if (old.isEqualNode(fresh)) return;
    else if (old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName) {
      for (const name of old.getAttributeNames()) {
        if (!fresh.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
      show(old, ...fresh.childNodes);
    } else old.replaceWith(fresh);
  });
}

/** Calls `act` with the number in `data-{name}` of whatever is clicked inside `parent`. */
export function onChoice(parent: HTMLElement, name: string, act: (choice: number) => void): void {
  parent.addEventListener("click", ({ target }) => {
    const chosen = (target as Element).closest<HTMLElement>(`[data-${name}]`);
    if (chosen) act(Number(chosen.dataset[name]));
  });
}

/** The value of a colour of the style sheet, for a canvas. */
export function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}
