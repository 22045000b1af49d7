/** The form's label for each of the API's settings. */
const LABELS: Record<string, string> = {
  url: 'URL',
  signed_url: 'Signed address',
  'auth_header.name': 'Auth header name',
  'auth_header.value': 'Auth header value',
  auth_header: 'Auth header',
  headers: 'Extra headers',
  secret: 'Own secret',
  retry_schedule_seconds: 'Retry delays',
  timeout_seconds: 'Timeout',
  max_in_flight: 'Most in flight',
  rate_per_second: 'Most a second',
  'batch.max_events': 'Events in a batch',
  'batch.max_wait_seconds': 'Longest wait',
  expires_after_seconds: 'Delete when unused for',
  from: 'Start from',
};

const PHRASES: [validator: RegExp, plain: string][] = [
  [/must be <= /, 'must be at most '],
  [/must be >= /, 'must be at least '],
  [/must be integer.*/, 'must be a whole number'],
  [/must NOT have more than/, 'must have at most'],
  [/must NOT have fewer than 1 characters/, 'must not be empty'],
  [/must match pattern .*/, 'has a character that a header cannot have'],
];

/** Words a refusal of the API as the form does: "timeout_seconds must be <= 300" is "Timeout must be at most 300". */
export function inFormWords(refusal: string): string {
  const named = refusal
    .replace(/^(?:body[/.])?([\w/.]+)(?= )/i, (whole, path: string) => {
      const setting = path
        .toLowerCase()
        .replaceAll('/', '.')
        .replace(/\.\d+$/, '');
      return Object.hasOwn(LABELS, setting) ? (LABELS[setting] ?? whole) : path;
    })
    .replace(
      /^events\[(\d+)\]\.?/i,
      (whole, index: string) => `Events, rule ${Number(index) + 1}:${whole.endsWith('.') ? ' ' : ''}`,
    );
  return PHRASES.reduce((text, [validator, plain]) => text.replace(validator, plain), named);
}
