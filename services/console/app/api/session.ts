import { Cell } from '../cell.js';

const KEY = 'hooklog.token';

interface Session {
  token: string | null;
  /** The API refused a token that it had accepted. */
  expired?: boolean;
}

export const session = new Cell<Session>({ token: sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) });

/** The token lasts as long as the tab, unless it is to be remembered. */
export function signIn(token: string, remember: boolean): void {
  (remember ? localStorage : sessionStorage).setItem(KEY, token);
  session.set({ token });
}

export function signOut({ expired = false } = {}): void {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  session.set({ token: null, expired });
}
