import type { Table, Target } from './suite.js';

export function verdict(target: Target): 'met' | 'MISSED' | 'not measured' {
  if (target.value === undefined) return 'not measured';
  const met = 'atLeast' in target ? target.value >= target.atLeast : target.value < target.under;
  return met ? 'met' : 'MISSED';
}

/** Cut, not rounded, so that a near miss never prints as the target itself. */
function show(value: number | undefined): string {
  if (value === undefined) return '';
  const digits = value >= 100 ? 0 : value >= 10 ? 1 : 2;
  const cut = Math.floor(value * 10 ** digits + 1e-9) / 10 ** digits;
  return cut.toLocaleString('en', { minimumFractionDigits: digits });
}

/** The table as Markdown, which also reads well in a terminal. */
export function render({ title, rows, targets = [] }: Table): string {
  const columns = [...new Set(Object.values(rows).flatMap(Object.keys))];
  const cells = [
    ['', ...columns],
    ...Object.entries(rows).map(([name, figures]) => [name, ...columns.map((each) => show(figures[each]))]),
  ];
  const widths = cells[0]!.map((_, i) => Math.max(3, ...cells.map((row) => row[i]!.length)));
  cells.splice(
    1,
    0,
    widths.map((width, i) => '-'.repeat(width - 1) + (i ? ':' : '-')),
  );
  const table = cells.map(
    (row) =>
      `| ${row.map((cell, i) => (i ? cell.padStart(widths[i]!) : cell.padEnd(widths[i]!))).join(' | ')} |`,
  );
  const lines = targets.map((target) => {
    const goal = 'atLeast' in target ? `at least ${target.atLeast}` : `under ${target.under}`;
    return `- ${verdict(target)}: ${target.what}: ${show(target.value) || 'unknown'} (target: ${goal})`;
  });
  return [`### ${title}`, table.join('\n'), lines.join('\n')].filter(Boolean).join('\n\n') + '\n';
}
