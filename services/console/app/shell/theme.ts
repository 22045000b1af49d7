import { Cell } from '../cell.js';

const KEY = 'hooklog.theme';
const THEMES = ['system', 'light', 'dark'];
const prefersDark = matchMedia('(prefers-color-scheme: dark)');

export const theme = new Cell(localStorage.getItem(KEY) ?? 'system');

/** Changes whenever the colours may have, for what is drawn on a canvas. */
export const appearance = new Cell(0);

function apply(): void {
  document.documentElement.dataset.theme = theme.value;
  appearance.set(appearance.value + 1);
}

export function nextTheme(): void {
  theme.set(THEMES[THEMES.indexOf(theme.value) + 1] ?? 'system');
  localStorage.setItem(KEY, theme.value);
  apply();
}

prefersDark.addEventListener('change', apply);
apply();
