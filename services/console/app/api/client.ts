import { sentence } from '../format.js';
import { session, signOut } from './session.js';

const READ_MS = 20_000;

export class ApiError extends Error {
  /** `status` is 0 when no answer came. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

interface Call {
  method?: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  body?: object;
  /** In place of the session's. */
  token?: string;
}

export async function request(path: string, { method = 'GET', body, token }: Call = {}): Promise<Response> {
  const response = await fetch(`/api/v1${path}`, {
    method,
    headers: {
      authorization: `Bearer ${token ?? session.value.token}`,
      ...(body && { 'content-type': 'application/json' }),
    },
    body: body && JSON.stringify(body),
    signal: method === 'GET' ? AbortSignal.timeout(READ_MS) : undefined,
  }).catch(() => {
    throw new ApiError(0, 'hooklog did not answer');
  });
  if (response.ok) return response;

  if (response.status === 401 && token === undefined && session.value.token !== null)
    signOut({ expired: true });
  const problem = (await response.json().catch(() => ({}))) as { detail?: string };
  throw new ApiError(response.status, sentence(problem.detail ?? `the answer was ${response.status}`));
}

export async function call<Answer>(path: string, options?: Call): Promise<Answer> {
  return (await request(path, options)).json() as Promise<Answer>;
}

export function post<Answer>(path: string, body?: object): Promise<Answer> {
  return call(path, { method: 'POST', body });
}
