// Build the page. Text only ever goes in as text.

const present = (children) => children.flat().filter((child) => child != null && child !== false);

// Properties with a dash in their name, and `role` and `list`, are set as attributes.
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (value == null) continue;
    if (/-|^role$|^list$/.test(name)) made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...present(children));
  return made;
}

// Replaces the children, leaving out those that are null or false.
export function fill(parent, ...children) {
  parent.replaceChildren(...present(children));
}

// Like `fill`, but children that are already in place stay there, and so keep the focus.
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}
