// DOM utilities. Text from users and models enters the page only as text nodes.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
