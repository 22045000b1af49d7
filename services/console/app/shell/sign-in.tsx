import type { VNode } from 'preact';
import { useAction } from '../api/action.js';
import { request, type ApiError } from '../api/client.js';
import { signIn } from '../api/session.js';
import logo from '../logo.svg';
import { Field, submitted, textOf } from '../ui/form.js';
import { Failure, Notice } from '../ui/states.js';

const REFUSALS: Record<number, string> = {
  401: 'That is not the admin token',
  403: 'That token opens only part of the API. The console needs the admin token',
};

async function submit(form: FormData): Promise<void> {
  const token = textOf(form, 'token');
  if (!/^[\x21-\x7e]+$/.test(token)) throw new Error(REFUSALS[401]);
  await request('/sources', { token }).catch((error: ApiError) => {
    // The token passed: a store that is down is for the console to report.
    if (error.status !== 503) throw new Error(REFUSALS[error.status] ?? error.message);
  });
  signIn(token, form.has('remember'));
}

export function SignIn({ expired }: { expired: boolean }): VNode {
  const { busy, error, run } = useAction();
  return (
    <main class="sign-in">
      <form method="post" onSubmit={submitted((form) => run(() => submit(form)))}>
        <img src={logo} alt="" width={40} height={40} />
        <h1>Sign in to hooklog</h1>
        {expired && !error && <Notice tone="warn" title="Your token is no longer accepted" urgent />}
        <Field label="Admin token">
          <input name="token" type="password" autocomplete="current-password" required autofocus />
        </Field>
        <label class="choice">
          <input name="remember" type="checkbox" /> Stay signed in on this device
        </label>
        <Failure error={error} />
        <button class="primary" aria-disabled={busy}>
          Sign in
        </button>
      </form>
      <p>
        It is <code>HOOKLOG_ADMIN_TOKEN</code>. If you set none, <code>hooklog start</code> generated one and
        printed where it is kept.
      </p>
    </main>
  );
}
