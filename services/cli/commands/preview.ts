import { OperatorError } from '../../../lib/errors.js';
import { connect } from '../api-client.js';
import { print, printJson, type Printing } from '../output.js';
import { transformOf, type TransformOptions } from '../subscriptions/settings.js';

export type PreviewOptions = Printing & TransformOptions;

export async function preview(source: string, eventId: string, options: PreviewOptions): Promise<void> {
  const transform = await transformOf(options);
  if (transform === undefined) throw new OperatorError('give --transform or --transform-file');
  const answer = await connect().json<{ body: string | null; error: string | null }>(
    'POST',
    '/transforms/preview',
    {
      body: { source, event_id: eventId, transform },
    },
  );
  if (options.json) printJson(answer);
  else for (const line of answer.body?.split('\n') ?? []) print(line);
  if (answer.error !== null) throw new OperatorError(answer.error);
}
