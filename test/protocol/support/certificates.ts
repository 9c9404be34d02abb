import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { scratchDir } from '../../support/index.js';

/** A certificate for loopback that is its own authority, and serves a client as well as a server. */
export function makeCertificate() {
  const folder = scratchDir('tls');
  const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost';
  const names = ['-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'];
  execFileSync('openssl', [...request.split(' '), ...names, '-out', cert, '-keyout', key], { stdio: 'pipe' });
  return { cert, key };
}
