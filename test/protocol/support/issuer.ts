import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { exportJWK, generateKeyPair, SignJWT, type JWK, type JWTPayload } from 'jose';

export const AUDIENCE = 'tidemark';

async function signingKey(kid: string) {
  const { privateKey, publicKey } = await generateKeyPair('ES256');
  const jwk: JWK = { ...(await exportJWK(publicKey)), kid };
  return { kid, privateKey, jwk };
}

/** An OpenID provider on loopback: a discovery document, a key set, and tokens on demand. */
export async function startIssuer() {
  let key = await signingKey('key-1');
  const state = { down: false };
  const server = createServer((request, response) => {
    if (state.down) return void response.writeHead(503).end();
    const body = request.url === '/keys' ? { keys: [key.jwk] } : { issuer: url, jwks_uri: `${url}/keys` };
    response.setHeader('Content-Type', 'application/json').end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url: string = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    state,
    token: (claims: JWTPayload) =>
      new SignJWT({ iss: url, aud: AUDIENCE, exp: Date.now() / 1000 + 600, ...claims })
        .setProtectedHeader({ alg: 'ES256', kid: key.kid })
        .sign(key.privateKey),
    rotate: async (kid: string) => void (key = await signingKey(kid)),
    stop: () => server.close().closeAllConnections(),
  };
}
