// The colours and the font of theme.css, for the canvas.

const VARIABLES = /** @type {const} */ (["paper", "ink", "muted", "line", "bubble", "memory", "alarm", "sans"]);

export const theme = /** @type {Record<(typeof VARIABLES)[number], string>} */ ({});

export function readTheme() {
  const style = getComputedStyle(document.documentElement);
  for (const name of VARIABLES) theme[name] = style.getPropertyValue(`--${name}`).trim();
}

/** @param {number} size */
export function font(size, weight = "") {
  return `${weight} ${size}px ${theme.sans}`;
}

/** @param {CanvasRenderingContext2D} pen @param {string} colour @param {number} opacity @param {[number, number, number, number]} box */
export function tint(pen, colour, opacity, ...box) {
  pen.globalAlpha = opacity;
  pen.fillStyle = colour;
  pen.fillRect(...box);
  pen.globalAlpha = 1;
}
