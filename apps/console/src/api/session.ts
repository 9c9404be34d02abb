import { Observable } from '../ui/observable.js';

const STORED = 'tidemark.session';

interface SignedIn {
  credential: string;
  /** Stands for this sign-in where the credential must not be stored. */
  id: string;
}

interface Session {
  signedIn?: SignedIn;
  /** Set while the edge refuses us: what it said. */
  challenge?: string;
}

// In sessionStorage, so it lasts through a refresh and ends with the tab. No cookie is set, so no other site can use it.
const stored = sessionStorage.getItem(STORED);

export const session = new Observable<Session>({
  signedIn: stored ? (JSON.parse(stored) as SignedIn) : undefined,
});

export const sessionId = () => session.value.signedIn?.id ?? '';

export const randomId = () =>
  crypto.getRandomValues(new BigUint64Array(2)).reduce((id, bits) => id + bits.toString(36), '');

export function signIn(credential: string): void {
  const signedIn = { credential, id: randomId() };
  sessionStorage.setItem(STORED, JSON.stringify(signedIn));
  session.set({ signedIn });
}

export const bearer = (credential: string | undefined): Record<string, string> =>
  credential ? { Authorization: `Bearer ${credential}` } : {};
